"""From an experiment file and `key=value` overrides to a checked `Given`."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from frugalzero.errors import Refused
from frugalzero.settings import algorithms, authors, document, released
from frugalzero.settings.document import Misread
from frugalzero.settings.given import Given, overlay
from frugalzero.settings.interpolating import interpolated
from frugalzero.settings.layer import Layer, file_layer, leaves
from frugalzero.settings.schema import AUTO, KEYS, KWARGS
from frugalzero.settings.values import (
    base_type,
    is_null,
    nearest,
    shown,
)

CONFIG_FOLDER = Path(__file__).parents[1] / "config"
CONFIG_DIR = "--config-dir"  # travels among the overrides, as `--config-dir=FOLDER`
QUOTED = r"""'[^']*'|"[^"]*\""""


def presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted((CONFIG_FOLDER / "exp").glob("*.yaml"))}


def read_settings(exp_config: str | os.PathLike[str] | None, overrides: Sequence[str]) -> Given:
    """Check both. An `exp_config=` among the overrides wins; so does a key's last override."""
    if isinstance(overrides, str):
        raise Refused(f"overrides must be a list of key=value texts, such as [{overrides!r}].")
    pairs = [split_override(override) for override in overrides]
    folders = [_config_dir(text) for name, text in pairs if name == CONFIG_DIR]
    for name, text in pairs:
        if name == "exp_config":
            node = _command_line_node(name, text)
            exp_config = None if is_null(node) else node.value
    path = _find(os.fspath(exp_config), folders) if exp_config else None
    folders = [*([path.parent] if path else []), *folders, CONFIG_FOLDER / "exp", CONFIG_FOLDER]

    command_line, choices = Layer(), {}
    for name, text in pairs:
        if name in ("exp_config", CONFIG_DIR):
            continue
        if _is_config_group(name, text, folders):
            choices[name] = text
            continue
        try:
            node = _command_line_node(name, text)
            for leaf, _, value in leaves(name, node, node):
                if leaf in authors.IGNORED and authors.idle_outside_their_files([leaf]):
                    raise Refused(authors.does_nothing(leaf))
                command_line.take(leaf, value)
        except Misread as error:
            raise Refused(str(error)) from None

    values: dict[str, Any] = {}
    received = frozenset[str]()
    layers = _file_layers(path, folders, choices)
    for layer in layers:
        theirs = authors.is_their_file(layer.ignored)
        own = released.as_it_ran(authors.as_they_read(layer.values) if theirs else layer.values)
        received = received | own.keys() if layer.recorded else received - (own.keys() - KWARGS)
        values = overlay(algorithms.beneath(values, own), own)
    values = algorithms.beneath(values, command_line.values)
    ignored = dict.fromkeys(name for layer in (*layers, command_line) for name in layer.ignored)
    given = interpolated(Given(values, command_line.values, tuple(ignored), received=received))
    return replace(given, file=_free_candidate_counts(given.file, given.command_line))


def split_override(override: str) -> tuple[str, str]:
    name, equals, text = override.partition("=")
    name = name.strip().lstrip("+")
    if not (name and equals):
        is_file = name in presets() or name.endswith((".yaml", ".yml"))
        hint = f" Did you mean exp_config={name}?" if is_file else ""
        raise Refused(f"'{override}' must have the form key=value, with no space around =.{hint}")
    return name, text


def unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(QUOTED, text) else text


def parse_inline(name: str, text: str) -> Node:
    """A list or a mapping from the command line, where Hydra's `{size:5}` needs no space."""
    spaced = re.sub(rf"({QUOTED})|[{{,]\s*[\w.]+:", lambda match: match[1] or f"{match[0]} ", text)
    try:
        root = document.parse(os.fsencode(spaced))
    except Misread as error:
        raise Refused(f"{name}={shown(ScalarNode('', text))}: {error}") from None
    return root or (SequenceNode("", []) if text.startswith("[") else MappingNode("", []))


def _command_line_node(name: str, text: str) -> Node:
    takes_text = name == "exp_config" or (name in KEYS and base_type(KEYS[name]) is str)
    if text.startswith(("[", "{")) and not takes_text:
        return parse_inline(name, text)
    # On a command line `~` is the home folder, and not YAML's null.
    is_quoted = text != unquoted(text) or text == "~"
    return ScalarNode("", unquoted(text), style="'" if is_quoted else None)


def _config_dir(text: str) -> Path:
    folder = os.path.expanduser(text)  # noqa: PTH111
    if not os.path.isdir(folder):  # noqa: PTH112
        raise Refused(f"{CONFIG_DIR} {text} is not a folder.")
    return Path(folder)


def _find(exp_config: str, folders: list[Path]) -> Path:
    for file in (
        folder / name for folder in folders for name in (f"{exp_config}.yaml", exp_config)
    ):
        if os.path.isfile(file):  # noqa: PTH113
            return file
    known = presets()
    path = known.get(exp_config) or Path(os.path.expanduser(exp_config))  # noqa: PTH111
    # os.path answers False where Path raises, as for a name that is too long.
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


def _file_layers(
    exp_config: Path | None, folders: list[Path], choices: dict[str, str]
) -> list[Layer]:
    first = document.read(exp_config) if exp_config else None
    if first and not first.root.value:
        raise Refused(f"{exp_config} holds no settings. For the defaults, leave exp_config out.")
    files = [(first, "")] if first else []
    if choices or (first and document.defaults(first.root)):
        from frugalzero.settings.composing import compose  # Hydra takes a while to import

        files = compose(first, folders, choices)
    return [file_layer(f.path, f.root, package, _is_a_runs(f.path)) for f, package in files]


def _is_a_runs(path: Path) -> bool:
    """What a run has recorded is final."""
    return path.name == "config.yaml" and (path.parent / "checkpoints").is_dir()


def _is_config_group(name: str, text: str, folders: list[Path]) -> bool:
    is_a_path = re.fullmatch(r"\w[\w/-]*(@[\w.]+)?", name) and name != "exp"  # the presets' folder
    if name in KEYS or not is_a_path or text.startswith("{"):
        return False
    return any(os.path.isdir(folder / name.partition("@")[0]) for folder in folders)  # noqa: PTH112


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
