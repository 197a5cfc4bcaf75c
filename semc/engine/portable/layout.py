"""Where each kind of leaf stands among the columns, as indices on one device."""

from collections.abc import Callable

import numpy as np
from array_api_compat import array_namespace

from semc.engine.engine import Array
from semc.engine.leaves import Leaves

ToDevice = Callable[[np.ndarray], Array]


class Layout:
    """Each index is for `matrix[:, index]`."""

    def __init__(self, leaves: Leaves, to_device: ToDevice) -> None:
        self.leaves = leaves
        self.softmax_width = int(leaves.starts[leaves.softmaxes])
        sigmoids, softmax_members = leaves.pairs[: leaves.sigmoids], leaves.members[: self.softmax_width]
        self.sigmoids = _index(sigmoids, to_device)
        self.derived_pairs = _index(leaves.pairs[leaves.sigmoids :], to_device)
        self.members = _index(leaves.members, to_device)
        self.softmax_members = _index(softmax_members, to_device)
        self.groups = Groups(leaves.starts, to_device)
        self.softmaxes = Groups(leaves.starts[: leaves.softmaxes + 1], to_device)
        # These put results that come as scores, pairs and then members in the order of the columns.
        scores = np.arange(leaves.scores)
        by_input = np.argsort(np.concatenate([scores, sigmoids, softmax_members]))[: leaves.inputs]
        self.as_inputs = _index(by_input, to_device)
        self.as_columns = _index(
            np.argsort(np.concatenate([scores, leaves.pairs, leaves.members])), to_device
        )


class Groups:
    """Reductions over runs of columns. None scatters, since a GPU would add in an order of its own."""

    def __init__(self, starts: np.ndarray, to_device: ToDevice) -> None:
        # Groups are padded to a power of two, so that a few rectangles hold them all.
        sizes, padding = np.diff(starts), starts[-1]
        widths = 2 ** np.ceil(np.log2(sizes)).astype(np.int64)
        self._rectangles = []
        for width in np.unique(widths):
            own, places = widths == width, np.arange(width)
            members = np.where(places < sizes[own, None], starts[:-1][own, None] + places, padding)
            self._rectangles.append(to_device(members.astype(np.int64)))
        place_of_group = np.argsort(np.argsort(widths, kind="stable"))
        self._by_member = _index(np.repeat(place_of_group, sizes), to_device)

    def sum(self, matrix: Array) -> Array:
        """For each member, the sum of its group."""
        return self._reduced(matrix, array_namespace(matrix).sum, 0.0)

    def max(self, matrix: Array) -> Array:
        return self._reduced(matrix, array_namespace(matrix).max, -np.inf)

    def _reduced(self, matrix: Array, reduce: Callable[..., Array], neutral: float) -> Array:
        if not self._rectangles:
            return matrix
        padded = joined(matrix, filled(matrix, 1, neutral))
        return joined(*[reduce(padded[:, members], axis=2) for members in self._rectangles])[
            :, self._by_member
        ]


def filled(like: Array, width: int, value: float) -> Array:
    return array_namespace(like).full((like.shape[0], width), value, dtype=like.dtype, device=like.device)


def joined(*matrices: Array) -> Array:
    """Side by side. It copies nothing if only one has columns."""
    wide = [matrix for matrix in matrices if matrix.shape[1]] or matrices[:1]
    return wide[0] if len(wide) == 1 else array_namespace(wide[0]).concat(wide, axis=1)


def _index(columns: np.ndarray, to_device: ToDevice) -> Array:
    """A slice where one will do, since that copies nothing."""
    if (np.diff(columns) == 1).all():
        return slice(int(columns[0]), int(columns[-1]) + 1) if len(columns) else slice(0, 0)
    return to_device(columns.astype(np.int64))
