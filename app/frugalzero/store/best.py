"""What `best.safetensors` holds. It may be ahead of the last checkpoint, and must never fall."""

import sys
from pathlib import Path

from frugalzero.errors import Refused
from frugalzero.spec import Array
from frugalzero.store import agent_file
from frugalzero.store.folder import BEST, read_rows


def stored_best(folder: Path, like: dict[str, Array]) -> tuple[dict[str, Array], float] | None:
    """Its weights and their score, if it is whole and has the shapes of these."""
    try:
        stored = agent_file.read(folder / BEST)
    except Refused:
        return None
    if {k: x.shape for k, x in stored.weights.items()} != {k: x.shape for k, x in like.items()}:
        return None
    score = stored.score
    if score is None:  # release 0.1.0 has it only in the metrics
        rows = (row for _, row in read_rows(folder, 0, sys.maxsize))
        scores = (
            row[name] for row in rows for name in ("eval/score", "final/score") if name in row
        )
        score = max(scores, default=None)
    return None if score is None else (stored.weights, score)
