"""Folders that are named after settings, as in `results/${env.env}/${env.game}`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from frugalzero.errors import Refused
from frugalzero.runtime.scratch import USERS_HOME
from frugalzero.settings.text import nested
from frugalzero.store.folder import file_name


def lasting(path: Path) -> Path:
    """The absolute path. A Ray job works in a copy that Ray deletes, so there it starts at home."""
    if path.is_absolute() or "working_dir_files" not in Path.cwd().parts:
        return path.absolute()
    return Path(os.environ.get(USERS_HOME) or Path.home()) / path


def named_path(key: str, text: str, settings: Mapping[str, Any]) -> Path:
    """The absolute path that `key` gives as `text`. A setting fills one part of it at most."""
    if "${" not in text:
        return lasting(Path(text))
    from hydra.core.utils import setup_globals
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException

    setup_globals()  # ${now:...}
    names = {name: file_name(str(value)) for name, value in settings.items()}
    try:
        return lasting(Path(str(OmegaConf.create(nested(names) | {"_": text})._)))
    except OmegaConfBaseException as error:
        raise Refused(
            f"{key}={text} cannot be filled in: {str(error).splitlines()[0]}. "
            "Name a setting, as in ${env.game}, or write \\${ for the characters themselves."
        ) from None
