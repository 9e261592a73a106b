"""Each evaluation as a line of a CSV file.

python main.py exp_config=cartpole callback.factory=examples/parts/callback.py:Scores
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any


class Scores:
    def __init__(self, path: str = "scores.csv") -> None:
        self.path = Path(path)

    def __call__(self, row: Mapping[str, Any]) -> None:
        for kind in ("eval", "final"):
            if f"{kind}/score" in row:
                with self.path.open("a") as file:
                    print(
                        kind, row.get("transitions", ""), row[f"{kind}/score"], sep=",", file=file
                    )
