"""Swept values, checked and then spelt so that Hydra's grammar carries them unchanged."""

import itertools
import os
import re
from collections.abc import Iterator, Sequence

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Quote, QuotedString
from hydra.errors import HydraException

from frugalzero.errors import Refused
from frugalzero.settings.hiding import escaped
from frugalzero.settings.loading import QUOTED, parse_value, read_settings
from frugalzero.settings.recipes import CONFIG_FOLDER
from frugalzero.settings.schema import KEYS
from frugalzero.settings.values import base_type, looks_typed

_PARAMS, _GROUP = "hydra.sweeper.params", "config_group."
_FUNCTION = re.compile(r"(range|interval|tag|sort|shuffle|int|float)\(.*\)")
_CHECKED_VALUES = 100  # of a range, which may be very long


def expand_params(name: str, text: str) -> Iterator[tuple[str, str]]:
    """`hydra.sweeper.params` as the overrides that it stands for; any other override as it is."""
    if name.startswith(f"{_PARAMS}."):
        yield name.removeprefix(f"{_PARAMS}."), str(parse_value("tag", text))
    elif name == _PARAMS:
        pairs = parse_value(name, text)
        if not (isinstance(pairs, dict) and all(isinstance(x, str) for x in pairs.values())):
            raise Refused(f"{name} must have the form {{optimizer.lr: 'interval(0.01, 0.1)'}}.")
        yield from ((str(key).lstrip("+"), str(value)) for key, value in pairs.items())
    else:
        yield name, text


def is_swept(text: str) -> bool:
    return bool(_FUNCTION.fullmatch(text)) or _choices(text) != [text]


def check_sweep(name: str, text: str, fixed: Sequence[str], optimizing: bool) -> list[Refused]:
    """Refuse a sweep of which no job could run. Returns what will fail only some of its jobs."""
    values = _samples(name, text, optimizing) if _FUNCTION.fullmatch(text) else _choices(text)
    refusals = []
    for value in values:
        try:
            read_settings(None, [*fixed, f"{name}={value}"])
        except Refused as refusal:
            refusals.append(refusal)
    if len(refusals) == len(values):
        raise refusals[0] if refusals else Refused(f"{name}={text} has no values.")
    return refusals


def to_hydra(name: str, text: str) -> str:
    if not _FUNCTION.fullmatch(text):
        text = ",".join(map(_protect, _choices(text)))  # choice() would drop the quotes
    if os.path.isdir(CONFIG_FOLDER / name):  # noqa: PTH112
        # Or the sweep's own Hydra would try to compose it.
        name = _GROUP + name
    is_declared = name == "exp_config" or name in KEYS
    return f"{'' if is_declared else '++'}{name}={text}"


def from_hydra(override: str) -> str:
    """One job's override, as the user typed its value."""
    name, _, text = override.partition("=")
    if re.fullmatch(r"(['\"]).*\1", text, re.DOTALL):
        text = str(OverridesParser.create().parse_override(f"key={text}").value())
    return f"{name.lstrip('+').removeprefix(_GROUP)}={text}"


def _protect(value: str) -> str:
    # Hydra would respell 007, 1e3 and true, and interpolates ${...} even within quotes.
    is_word = re.fullmatch(r"[A-Za-z][\w./-]*", value, re.ASCII) and not looks_typed(value.lower())
    if is_word or re.fullmatch(r"0|-?[1-9]\d*|0\.0{0,3}[1-9]\d{0,9}(?<!0)", value, re.ASCII):
        return value
    return QuotedString(escaped(value), Quote.single).with_quotes()


def _choices(text: str) -> list[str]:
    """Split at the commas outside brackets and quotes."""
    if wrapped := re.fullmatch(r"choice\((.*)\)", text):
        text = wrapped[1]
    choices, depth = [""], 0
    for token in re.findall(rf"(?<!\w)(?:{QUOTED})|.", text, re.DOTALL):
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if token == "," and depth <= 0:
            choices.append("")
        else:
            choices[-1] += token
    return [choice.strip() for choice in choices] if len(choices) > 1 else choices


def _samples(name: str, text: str, optimizing: bool) -> list[str]:
    try:
        override = OverridesParser.create().parse_override(f"key={text}")
    except HydraException as error:
        raise Refused(f"{name}={text} is not a sweep: {str(error).splitlines()[0]}") from None
    sweep = override.value()
    if not override.is_sweep_override():
        return [str(sweep)]
    if not isinstance(sweep, IntervalSweep):
        return list(itertools.islice(override.sweep_string_iterator(), _CHECKED_VALUES))
    if not optimizing:
        raise Refused(f"{name}={text} needs hydra/sweeper=optuna. Or list values, or use range().")
    if name in KEYS and base_type(KEYS[name]) is int and not isinstance(sweep.start, int):
        raise Refused(f"{name} takes whole numbers. Write {name}=int({text}).")
    return [str(sweep.start), str(sweep.end)]
