"""Where each kind of leaf stands among the columns."""

from collections.abc import Callable

import numpy as np

from semc.engine.engine import Array
from semc.engine.leaves import Leaves
from semc.engine.portable.backend import backend_of, namespace


class Picker:
    """Takes some columns of a matrix: by a slice where one will do, since that copies nothing."""

    def __init__(self, columns: np.ndarray) -> None:
        self._columns, self._is_run = columns.astype(np.int32), bool((np.diff(columns) == 1).all())

    def __call__(self, matrix: Array) -> Array:
        if self._is_run:
            start = int(self._columns[0]) if len(self._columns) else 0
            return matrix[:, start : start + len(self._columns)]
        backend = backend_of(matrix)
        return backend.take(matrix, backend.constant(self._columns), 1)


class Layout:
    def __init__(self, leaves: Leaves) -> None:
        self.leaves = leaves
        self.softmax_width = int(leaves.starts[leaves.softmaxes])
        sigmoids, softmax_members = leaves.pairs[: leaves.sigmoids], leaves.members[: self.softmax_width]
        self.sigmoids, self.derived_pairs = Picker(sigmoids), Picker(leaves.pairs[leaves.sigmoids :])
        self.members, self.softmax_members = Picker(leaves.members), Picker(softmax_members)
        self.groups, self.softmaxes = Groups(leaves.starts), Groups(leaves.starts[: leaves.softmaxes + 1])
        # These put results that come as scores, pairs and then members in the order of the columns.
        scores = np.arange(leaves.scores)
        self.as_inputs = Picker(
            np.argsort(np.concatenate([scores, sigmoids, softmax_members]))[: leaves.inputs]
        )
        self.as_columns = Picker(np.argsort(np.concatenate([scores, leaves.pairs, leaves.members])))


class Groups:
    """Reductions over runs of columns. None scatters, since a GPU would add in an order of its own."""

    def __init__(self, starts: np.ndarray) -> None:
        # Groups are padded to a power of two, so that a few rectangles hold them all.
        sizes, padding = np.diff(starts), starts[-1]
        widths = 2 ** np.ceil(np.log2(sizes)).astype(np.int64)
        self._rectangles = []
        for width in np.unique(widths):
            own, places = widths == width, np.arange(width)
            members = np.where(places < sizes[own, None], starts[:-1][own, None] + places, padding)
            self._rectangles.append(members.astype(np.int32))
        place_of_group = np.argsort(np.argsort(widths, kind="stable"))
        self._by_member = Picker(np.repeat(place_of_group, sizes))

    def sum(self, matrix: Array) -> Array:
        """For each member, the sum of its group."""
        return self._reduced(matrix, namespace(matrix).sum, 0.0)

    def max(self, matrix: Array) -> Array:
        return self._reduced(matrix, namespace(matrix).max, -np.inf)

    def _reduced(self, matrix: Array, reduce: Callable[..., Array], neutral: float) -> Array:
        if not self._rectangles:
            return matrix
        backend, padded = backend_of(matrix), joined(matrix, filled(matrix, 1, neutral))
        rectangles = [backend.take(padded, backend.constant(members), 1) for members in self._rectangles]
        return self._by_member(joined(*[reduce(rectangle, axis=2) for rectangle in rectangles]))


def filled(like: Array, width: int, value: float) -> Array:
    return backend_of(like).full((like.shape[0], width), value, like.dtype)


def joined(*matrices: Array) -> Array:
    """Side by side. It copies nothing if only one has columns."""
    wide = [matrix for matrix in matrices if matrix.shape[1]] or matrices[:1]
    return wide[0] if len(wide) == 1 else namespace(wide[0]).concat(wide, axis=1)
