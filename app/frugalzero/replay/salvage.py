"""A stored replay without some of its transitions, whose frames are gone."""

import numpy as np

from frugalzero.spec import Array

_OVERWRITTEN = 0  # an id below the oldest, once any transition is gone


class Renumbering:
    """The rest move up to close the gaps, so the lost look as if the ring had overwritten them."""

    def __init__(self, oldest: int, kept: Array) -> None:
        """`kept` flags the transitions from `oldest` on."""
        self.kept, self._before = kept, oldest
        self.oldest = oldest + int(np.count_nonzero(~kept))
        self._ids = np.where(kept, self.oldest + np.cumsum(kept) - 1, _OVERWRITTEN)

    def __call__(self, ids: Array) -> Array:
        """Those from before the oldest stay as they are, and so does -1."""
        ids, stored = ids.copy(), ids >= self._before
        ids[stored] = self._ids[ids[stored] - self._before]
        return ids

    def boundary(self, first: int) -> int:
        """Where the transitions from this id on now begin."""
        return self.oldest + int(np.count_nonzero(self.kept[: max(0, first - self._before)]))

    def table(self, columns: dict[str, Array]) -> dict[str, Array]:
        table = {name: column[self.kept] for name, column in columns.items()}
        table["previous"], following = self(table["previous"]), self(table["next"])
        table["next"] = np.where(following < self.oldest, -1, following)  # truncated there
        return table
