"""The authors' three experiment files, rebuilt from the table of their keys and values."""

import csv
from pathlib import Path

DATA = Path(__file__).parent / "data" / "authors"
NAMES = ("atari", "dmc_state", "dmc_image")


def released(name):
    """Each value as it is typed in their file, by dotted key."""
    with (DATA / "settings.csv").open(newline="") as file:
        return {row["key"]: row[name] for row in csv.DictReader(file) if row[name] != "(absent)"}


def write_file(folder, name, common=True):
    lines, groups = ["# @package _global_"], []
    for key, value in released(name).items():
        *parents, last = key.split(".")
        for depth, parent in enumerate(parents):
            if groups[: depth + 1] != parents[: depth + 1]:
                lines.append(f"{'  ' * depth}{parent}:")
        groups = parents
        lines.append(f"{'  ' * len(parents)}{last}: {value}")
    path = folder / f"{name}.yaml"
    path.write_text("\n".join([*lines, (DATA / "common.yaml").read_text() if common else ""]))
    return path
