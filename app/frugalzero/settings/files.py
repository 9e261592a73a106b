"""An experiment: its file, those that it builds on, and the config groups chosen for it."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from frugalzero.errors import Refused
from frugalzero.settings import authors, recipes, text
from frugalzero.settings.hidden import map_texts, texts
from frugalzero.settings.hiding import escaped, hides
from frugalzero.settings.interpolating import well_formed
from frugalzero.settings.recipes import CONFIG_FOLDER
from frugalzero.settings.schema import GROUPS, KEYS
from frugalzero.settings.values import nearest, typed
from frugalzero.store import migrations


def presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted((CONFIG_FOLDER / "exp").glob("*.yaml"))}


def find(exp_config: str, folders: Sequence[Path]) -> Path:
    # os.path answers False where Path raises, as for a name that is too long.
    named = (folder / name for folder in folders for name in (f"{exp_config}.yaml", exp_config))
    known = presets()
    path = next(filter(os.path.isfile, named), None) or known.get(exp_config)
    path = path or Path(os.path.expanduser(exp_config))  # noqa: PTH111
    if os.path.isdir(path):  # noqa: PTH112
        raise Refused(f"exp_config={path} is a folder. Name a file, such as {path}/config.yaml.")
    if not os.path.exists(path):  # noqa: PTH110
        beside = path.parent.glob("*.y*ml") if os.path.isdir(path.parent) else ()  # noqa: PTH112
        hint = nearest(str(path), [*known, *map(str, beside)])
        raise Refused(
            f"exp_config={exp_config} is neither a preset nor a file.{hint}\n"
            f"The presets are {', '.join(known)}."
        )
    return path


class Experiment:
    def __init__(
        self, path: Path | None, folders: Sequence[Path], choices: Mapping[str, str]
    ) -> None:
        self.ignored: dict[str, None] = {}  # keys of the authors' code, in their order
        self.received: set[str] = set()  # keys that a run's own record gave
        self.values = self._read(path)[0] if path else {}  # as typed, by dotted name
        if path and not (self.values or self.ignored):
            raise Refused(f"{path} holds no settings. For the defaults, leave exp_config out.")
        if choices or "defaults" in self.values:
            from frugalzero.settings.composing import compose  # Hydra takes a while to import

            self.values = text.flat(compose(path, folders, choices, self._read))

    def _read(self, path: Path) -> tuple[dict[str, Any], str]:
        """In today's keys, whoever wrote it."""
        values, opening = text.read(path)
        values = {k: x for k, x in values.items() if not (x is None and k in (*GROUPS, "defaults"))}
        try:
            values, ignored = authors.converted(migrations.experiment(values))
            self.ignored |= dict.fromkeys(ignored)
            algorithm = values.get("algorithm")
            if algorithm and "${" not in algorithm and not path.is_relative_to(CONFIG_FOLDER):
                values = recipes.option("algorithm", typed("algorithm", algorithm)) | values
        except Refused as error:
            raise Refused(f"{path}: {error}") from None
        if path.name != "config.yaml" or not (path.parent / "checkpoints").is_dir():
            return map_texts(well_formed, values), opening
        # What a run has recorded is final, but for its references to variables.
        self.received |= values.keys()
        is_hidden = hides(texts([value for name, value in values.items() if name not in KEYS]))

        def final(name: str, value: Any) -> Any:
            return map_texts(
                lambda x: x if name not in KEYS and is_hidden(x) else escaped(x), value
            )

        return {name: final(name, value) for name, value in values.items()}, opening
