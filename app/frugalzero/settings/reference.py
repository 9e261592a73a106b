"""The tables of docs/settings.md. `python -m frugalzero.settings.reference [PAGE]` renews them."""

import argparse
import itertools
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from frugalzero.settings.schema import KEYS, PARTS
from frugalzero.settings.values import describe

MARK = "<!-- Generated from here on: python -m frugalzero.settings.reference docs/settings.md -->\n"

FIRST = (
    *("env.game", "env.env", "env.factory", "env.kwargs", "env.base_seed"),
    *("data.total_transitions", "algorithm", "rl.discount", "mcts.num_simulations"),
    *("optimizer.lr", "train.replay_ratio", "save_path", "resume", "device", "ray.single_process"),
)
ADVANCED = (
    *("mcts.mirrored", "mcts.inner_spread", "mcts.mean_candidate", "mcts.eval_factor"),
    *("data.persistence", "train.policy_gradient_scale", "model.periodic"),
)


def tables() -> str:
    sections = ["## Keys\n", "### Start with these\n", _keys(FIRST)]
    others = sorted((n for n in KEYS if n not in FIRST + ADVANCED), key=lambda name: "." in name)
    for group, names in itertools.groupby(others, _group):
        sections += [f"### {group}\n", _keys(names)]
    sections += [
        "### Advanced\n",
        "[The algorithm's page](algorithm.md#where-our-own-family-departs-from-the-paper) says why "
        "they exist.\n",
        _keys(ADVANCED),
    ]
    return "\n".join(sections)


def renewed(page: str) -> str:
    return f"{page.partition(MARK)[0]}{MARK}\n{tables()}"


def _keys(names: Iterable[str]) -> str:
    rows = [
        [f"`{name}`", _default(name), describe(KEYS[name]), KEYS[name].meaning] for name in names
    ]
    return _table(["Key", "Default", "Takes", "Meaning"], rows)


def _default(name: str) -> str:
    return "[by recipe](#recipes)" if KEYS[name].by_recipe else _code(KEYS[name].default)


def _group(name: str) -> str:
    if name.partition(".")[0] in {*PARTS} - {"optimizer"}:
        return "[Parts of your own](changing-the-algorithm.md)"
    return name.partition(".")[0] if "." in name else "Top level"


def _code(value: Any) -> str:
    return "`" + json.dumps(value).replace('"', "") + "`"


def _table(header: list[str], rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", nargs="?", type=Path, help="rewrite this page; default: print")
    if page := parser.parse_args().page:
        page.write_text(renewed(page.read_text(encoding="utf-8")), encoding="utf-8")
    else:
        print(tables(), end="")


if __name__ == "__main__":
    main()
