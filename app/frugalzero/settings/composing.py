"""Hydra composes files and their config groups. A source of ours reads each file for it."""

import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.object_type import ObjectType
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigResult, ConfigSource
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from frugalzero.errors import Refused
from frugalzero.settings import text
from frugalzero.settings.hiding import escaped

type Reader = Callable[[Path], tuple[dict[str, Any], str]]  # as `text.read`
_FIRST = "exp_config"  # Hydra's name for the first file, wherever that is


class _Source(ConfigSource):
    """A folder, or the first file."""

    read: ClassVar[Reader] = text.read

    @staticmethod
    def scheme() -> str:
        return "frugalzero"

    def available(self) -> bool:
        return True

    def _file(self, name: str) -> Path:
        stem = name.removesuffix(".yaml")
        return Path(self.path) if stem == _FIRST else Path(self.path, f"{stem}.yaml")

    def is_config(self, config_path: str) -> bool:
        return self._file(config_path).is_file()

    def is_group(self, config_path: str) -> bool:
        return Path(self.path, config_path).is_dir()

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        return sorted(file.stem for file in Path(self.path, config_path).glob("*.yaml"))

    def load_config(self, config_path: str) -> ConfigResult:
        values, opening = _Source.read(self._file(config_path))
        marks = "\n".join(line for line in opening.splitlines() if "@package" in line)
        content = OmegaConf.create(text.nested(values))
        return ConfigResult(self.provider, self.full_path(), content, self._get_header_dict(marks))


def compose(
    first: Path | None, folders: Sequence[Path], choices: Mapping[str, str], read: Reader
) -> dict[str, Any]:
    """The tree of all files, with nothing filled in. `choices` gives config groups an option."""
    places = [escaped(f"frugalzero://{place.absolute()}") for place in (first, *folders) if place]
    root = {"defaults": [*[_FIRST] * bool(first), "_self_"], "hydra": {"searchpath": places}}
    name = f"frugalzero_{zlib.crc32(ascii(places).encode())}"
    ConfigStore.instance().store(name, root)
    Plugins.instance().register(_Source)
    outer, _Source.read = _Source.read, read  # reading a file may compose its algorithm
    # This may be a job of a sweep, or a call from the user's own Hydra application.
    running, GlobalHydra.instance().hydra = GlobalHydra.instance().hydra, None
    try:
        with hydra.initialize(version_base="1.3", job_name="frugalzero"):
            return dict(_composed(name, choices, added=()))
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        cause = " ".join(
            (str(error) or str(error.__cause__)).partition("Config search path")[0].split()
        )
        raise Refused(
            f"{first or _FIRST}: {cause} (sought in {', '.join(map(str, folders))})"
        ) from None
    except RecursionError:
        raise Refused(f"{first}: its `defaults` lead back to a file that names them.") from None
    finally:
        GlobalHydra.instance().hydra, _Source.read = running, outer


def _composed(name: str, choices: Mapping[str, str], added: tuple[str, ...]) -> Any:
    """As with keys, a group that the files do not name needs no `+`."""
    overrides = [f"{'+' * (group in added)}{group}={option}" for group, option in choices.items()]
    try:
        return OmegaConf.to_container(hydra.compose(name, overrides))
    except HydraException as error:
        unnamed = re.search(r"Could not override '(.+?)'", str(error))
        if not unnamed or unnamed[1] in added or unnamed[1] not in choices:
            raise
        return _composed(name, choices, (*added, unnamed[1]))
