"""Hydra works out which files make up an experiment, in what order, and in which groups.

It sees only their `defaults` lists. The values stay with us, who know their lines and their types.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hydra import version
from hydra._internal.config_repository import ConfigRepository
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.defaults_list import DefaultsList, create_defaults_list
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigResult
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import MappingNode

from frugalzero.errors import Refused
from frugalzero.settings import document
from frugalzero.settings.document import Document, Misread
from frugalzero.settings.values import untyped_value

_EXPERIMENT = "exp_config"  # Hydra's name for the first file, wherever that is


class _Folder(FileConfigSource):
    def __init__(self, folder: Path, documents: dict[str, Document]) -> None:
        super().__init__("frugalzero", str(folder))
        self._documents = documents

    def is_config(self, config_path: str) -> bool:
        return config_path == _EXPERIMENT or super().is_config(config_path)

    def load_config(self, config_path: str) -> ConfigResult:
        if config_path not in self._documents:
            file = Path(self.path, self._normalize_file_name(config_path))
            self._documents[config_path] = document.read(file)
        path, root, opening = self._documents[config_path]
        content: dict[str, Any] = {}
        try:
            if (node := document.defaults(root)) is not None:
                content["defaults"] = untyped_value("defaults", node) or []
        except Misread as error:
            raise Refused(f"{path}, line {error.line}: {error}") from None
        marks = [line for line in opening.splitlines() if "@package" in line]
        header = self._get_header_dict("\n".join(marks))
        return ConfigResult("frugalzero", self.full_path(), OmegaConf.create(content), header)


class _Repository(ConfigRepository):
    def __init__(self, folders: Sequence[Path], documents: dict[str, Document]) -> None:
        self.sources = [_Folder(folder, documents) for folder in folders]


def compose(
    first: Document | None, folders: Sequence[Path], choices: Mapping[str, str]
) -> list[tuple[Document, str]]:
    """Each file with its package, the weakest first. `choices` gives config groups an option."""
    first = first or Document(Path(_EXPERIMENT), MappingNode("", []), "")
    documents = {_EXPERIMENT: first}
    repository, parser = _Repository(folders, documents), OverridesParser.create()

    def listed(overrides: list[str], skip_missing: bool) -> DefaultsList:
        parsed = parser.parse_overrides(overrides)
        return create_defaults_list(repository, _EXPERIMENT, parsed, False, skip_missing)

    if version.getbase() is None:
        version.setbase("1.3")
    try:
        # As with keys, a group that the files do not name needs no `+`.
        named = listed([], skip_missing=True).overrides.known_choices
        overrides = [f"{'+' * (group not in named)}{group}={choices[group]}" for group in choices]
        found = listed(overrides, skip_missing=False).defaults
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        cause = " ".join(str(error).partition("Config search path")[0].split())
        raise Refused(f"{first.path}: {cause} (sought in {', '.join(map(str, folders))})") from None
    except RecursionError:
        raise Refused(
            f"{first.path}: its `defaults` lead back to a file that names them."
        ) from None
    return [(documents[str(each.config_path)], each.package or "") for each in found]
