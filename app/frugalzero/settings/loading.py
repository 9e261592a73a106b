"""From an experiment file and `key=value` overrides to a checked `Given`."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from frugalzero.errors import Refused
from frugalzero.settings import authors, recipes, text
from frugalzero.settings.files import Experiment, find, presets
from frugalzero.settings.given import Given, overlay
from frugalzero.settings.hidden import map_texts
from frugalzero.settings.interpolating import filled_in, interpolates, well_formed
from frugalzero.settings.recipes import CONFIG_FOLDER
from frugalzero.settings.schema import AUTO, GROUPS, KEYS, KWARGS
from frugalzero.settings.values import NULLS, Bare, base_type, nearest, shown, typed
from frugalzero.store.migrations import REMOVED

CONFIG_DIR = "--config-dir"  # travels among the overrides, as `--config-dir=FOLDER`
QUOTED = r"""'[^']*'|"[^"]*\""""


def read_settings(exp_config: str | os.PathLike[str] | None, overrides: Sequence[str]) -> Given:
    """Check both. An `exp_config=` among the overrides wins; so does a key's last override."""
    if isinstance(overrides, str):
        raise Refused(f"overrides must be a list of key=value texts, such as [{overrides!r}].")
    pairs = [split_override(override) for override in overrides]
    folders = [_config_dir(value) for name, value in pairs if name == CONFIG_DIR]
    for name, value in pairs:
        exp_config = parse_value(name, value) if name == "exp_config" else exp_config
    path = find(os.fspath(exp_config), folders) if exp_config else None
    folders = [*([path.parent] if path else []), *folders, CONFIG_FOLDER / "exp", CONFIG_FOLDER]

    own: dict[str, Any] = {}
    choices = {name: value for name, value in pairs if _is_config_group(name, value, folders)}
    for name, value in pairs:
        if name not in ("exp_config", CONFIG_DIR, *choices):
            own |= map_texts(well_formed, text.flat({name: parse_value(name, value)}))
    own, ignored = authors.converted(own, is_file=False)
    experiment = Experiment(path, folders, choices)
    written = {k: x for k, x in (experiment.values | own).items() if interpolates(k, x)}

    def layers(found: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        return _checked(experiment.values, found, f"{path or 'exp_config'}: "), _checked(own, found)

    file, command_line = layers({})
    if written:
        known = overlay(_beneath(file, command_line), command_line)
        file, command_line = layers(filled_in(written, known))
    file = _free_candidate_counts(_beneath(file, command_line), command_line)
    received = frozenset(_setting(name) for name in experiment.received)
    unused = (*experiment.ignored, *ignored)
    return Given(file, command_line, unused, written, received, path.stem if path else None)


def split_override(override: str) -> tuple[str, str]:
    name, equals, value = override.partition("=")
    name = name.strip().lstrip("+")
    if not (name and equals):
        is_file = name in presets() or name.endswith((".yaml", ".yml"))
        hint = f" Did you mean exp_config={name}?" if is_file else ""
        raise Refused(f"'{override}' must have the form key=value, with no space around =.{hint}")
    return name, value


def parse_value(name: str, value: str) -> Any:
    """As on a command line, where `~` is the home folder and Hydra's `{size:5}` needs no space."""
    takes_text = name == "exp_config" or (name in KEYS and base_type(KEYS[name]) is str)
    if value.startswith(("[", "{")) and not takes_text:
        spaced = re.sub(rf"({QUOTED})|[{{,]\s*[\w.]+:", lambda x: x[1] or f"{x[0]} ", value)
        try:
            return text.parse(os.fsencode(spaced))
        except Refused as error:
            raise Refused(f"{name}={shown(value)}: {error}") from None
    if re.fullmatch(QUOTED, value):
        return value[1:-1]
    return value if value == "~" else None if value in NULLS else Bare(value)


def _checked(layer: Mapping[str, Any], found: Mapping[str, Any], place: str = "") -> dict[str, Any]:
    """Each key with a value of its type. One with `${...}` is left out until it is `found`."""
    values: dict[str, Any] = {}
    try:
        for name, given in layer.items():
            setting, value = _setting(name), found.get(name) if interpolates(name, given) else given
            if name in GROUPS and given is not None:
                example = next((key for key in KEYS if key.startswith(f"{name}.")), f"{name}.size")
                raise Refused(f"{name} is a group. Set its keys, such as {example}.")
            if setting not in (*KEYS, *GROUPS):
                raise Refused(f"{shown(name)} is not a setting.{_advice(name)}")
            if name in GROUPS or (interpolates(name, given) and name not in found):
                continue
            if setting == name:
                values[name] = typed(name, value)
            else:
                entries = {"_": values.get(setting, {}), f"_{name.removeprefix(setting)}": value}
                values[setting] = text.nested(entries)["_"]
    except Refused as error:
        raise Refused(f"{place}{error}") from None
    return values


def _setting(name: str) -> str:
    """The key of which this is an entry, or else itself."""
    return next((key for key in KWARGS if name.startswith(f"{key}.")), name)


def _advice(name: str) -> str:
    if name in REMOVED:
        return f" {REMOVED[name]}"
    if name == "exp_config":
        return " To build on another file, name it under `defaults`."
    last = name.rpartition(".")[2]
    if elsewhere := [key for key in KEYS if key.rpartition(".")[2] == last]:
        return nearest(name, elsewhere) or f" Did you mean {elsewhere[0]}?"
    names = [*KEYS, *sorted(GROUPS), "exp_config"]
    return nearest(name, names) or " The keys are listed in docs/settings.md."


def _config_dir(value: str) -> Path:
    folder = os.path.expanduser(value)  # noqa: PTH111
    if not os.path.isdir(folder):  # noqa: PTH112
        raise Refused(f"{CONFIG_DIR} {value} is not a folder.")
    return Path(folder)


def _is_config_group(name: str, value: str, folders: list[Path]) -> bool:
    is_a_path = re.fullmatch(r"\w[\w/-]*(@[\w.]+)?", name) and name != "exp"  # the presets' folder
    if name in KEYS or not is_a_path or value.startswith("{"):
        return False
    return any(os.path.isdir(folder / name.partition("@")[0]) for folder in folders)  # noqa: PTH112


def _beneath(file: dict[str, Any], command_line: dict[str, Any]) -> dict[str, Any]:
    """An algorithm on the command line brings its keys over the file's, in place of the last."""
    before, now = file.get("algorithm"), command_line.get("algorithm")
    if now in (None, before):
        return file
    others = recipes.option("algorithm", before) if before else {}
    return {k: x for k, x in file.items() if k not in others} | recipes.option("algorithm", now)


def _free_candidate_counts(file: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """The counts of a continuous search must agree, so the file's give way to a changed one."""
    top, sampled = "mcts.num_top_actions", "mcts.num_sampled_actions"
    near, wide = "model.policy_action_num", "model.random_action_num"
    numbers = {name: value for name, value in (file | changes).items() if isinstance(value, int)}
    changed = {name for name in (top, sampled, near, wide) if changes.get(name) != file.get(name)}
    changed &= changes.keys()
    total = numbers.get(sampled, 0)
    follow = []
    if sampled in changed:
        follow = [near, wide]
    elif changed & {near, wide}:
        follow, total = [sampled], numbers.get(near, 0) + numbers.get(wide, 0)
    if changed and 0 < total < numbers.get(top, 0):
        follow += [sampled, near, wide] if top in changes else [top]
    return file | {name: AUTO for name in follow if name in file}
