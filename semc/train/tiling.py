"""One small network for every variable, each of which has its own block of features."""

from typing import NamedTuple

import numpy as np

from semc.errors import InputError
from semc.logic.signature import Signature


class Tiling(NamedTuple):
    blocks: int
    features: int  # in each block
    values: int  # the outputs for each block
    width: int  # of all the outputs. Those of a sequence's positions that have no features are 0.

    def split_inputs(self, inputs: np.ndarray) -> np.ndarray:
        """A row for each block. Evidence, which follows the features, is left to the constraint."""
        return inputs[:, : self.blocks * self.features].reshape(-1, self.features)

    def split_outputs(self, outputs: np.ndarray) -> np.ndarray:
        return outputs[:, : self.blocks * self.values].reshape(-1, self.values)

    def joined_outputs(self, outputs: np.ndarray) -> np.ndarray:
        filled = self.blocks * self.values
        return np.pad(outputs.reshape(-1, filled), [(0, 0), (0, self.width - filled)])


def tiling_of(signature: Signature, features: int, per_variable: int, in_use: int) -> Tiling:
    """The blocks must reach over the first `in_use` outputs. Later ones are unused positions."""
    width = len(signature.outputs)
    groups = [[column for column in group if column < width] for group in signature.groups]
    values = max(map(len, groups), default=0) or 1
    in_turn = [list(range(first, first + values)) for first in range(0, width, values)]
    if values > 1 and sorted(filter(None, groups)) != in_turn:
        raise InputError("network.features_per_variable needs variables that all have equally many values")
    variables, blocks = -(-in_use // values), features // per_variable
    if features % per_variable or not variables <= blocks <= width // values:
        raise InputError(
            f"network.features_per_variable is {per_variable}, so {variables} variables need "
            f"{variables * per_variable} features, and the data have {features}"
        )
    return Tiling(blocks, per_variable, values, width)
