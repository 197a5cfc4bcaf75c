"""Running the constraint's diagram and those of its scores side by side.

A score's diagram ends in a mark where its formula holds, and in false elsewhere.
"""

from collections import defaultdict
from functools import cache
from itertools import chain, pairwise

import numpy as np

from semc.circuit.circuit import Ints, true_leaf
from semc.compiler.algebra import build_formulas
from semc.compiler.lowered import lowered
from semc.compiler.machines.frontier import Bools
from semc.compiler.scores import tallied
from semc.compiler.sweep.mdd import Mdd
from semc.logic.theory import Tally, Theory, Transitions

UNMARKED = -1
_CELLS_PER_WORK = 16  # NumPy fills about this many in the time that a diagram takes for one child


def score_diagrams(mdd: Mdd, theory: Theory) -> list[int]:
    mark, listed = cache(mdd.new_mark), list(tallied(theory))
    tests = build_formulas(mdd, lowered([formula for _, formula in listed], theory.columns), mdd.position)
    roots = [
        mdd.choose(test, mdd.false, mark(weight)) for (weight, _), test in zip(listed, tests, strict=True)
    ]
    for name, score in theory.signature.scores.items():
        if isinstance(counts := theory.scores[name].counts, Tally):
            continue
        array = theory.signature.declarations[counts.declaration]
        literals = true_leaf(np.arange(array.start, array.stop)).reshape(array.column_shape)
        positions = [list(map(mdd.literal, position)) for position in literals.tolist()]
        marks = np.reshape([mark(weight) for weight in range(score.start, score.stop)], score.shape).tolist()
        if isinstance(counts, Transitions):
            for earlier, later in pairwise(positions):
                steps = [mdd.select(later, [mdd.false, *row]) for row in marks]
                roots.append(mdd.select(earlier, [mdd.false, *steps]))
        else:
            assert array.first_end is not None
            ends = [mdd.literal(true_leaf(array.first_end + t)) for t in range(1, len(positions))]
            for position, ends_next in zip(positions, [*ends, mdd.true], strict=True):
                stops = [mdd.select([ends_next], [mdd.false, last]) for last in marks]
                roots.append(mdd.select(position, [mdd.false, *stops]))
    return roots


class Product:
    """A machine whose state is a node of the constraint, then one of each score that is under way."""

    def __init__(self, mdd: Mdd, root: int, scores: list[int]) -> None:
        self.start = np.array([root], np.int32)
        self.constant_marks: list[int] = []  # the weights that count in every state
        self.value_marks: dict[int, list[Ints]] = defaultdict(list)  # by level: a weight for each value
        self.edge_marks: list[Ints] = []  # by level, as the steps are taken: (states, values, any) weights
        self._mdd = mdd
        self._level_of = np.array(mdd.level_of, np.int32)
        self._first_child = np.cumsum([0, *map(len, mdd.children)])
        self._children = np.fromiter(chain.from_iterable(mdd.children), np.int32, self._first_child[-1])
        self._weight_of = np.full(len(mdd.children), UNMARKED, np.int32)
        self._weight_of[list(mdd.weight_of)] = list(mdd.weight_of.values())
        self._entering: dict[int, list[int]] = defaultdict(list)
        for score in filter(None, scores):
            level, children = mdd.level_of[score], list(mdd.children[score])
            if level == mdd.bottom:
                self.constant_marks.append(mdd.weight_of[score])
            elif (self._level_of[children] == mdd.bottom).all():
                self.value_marks[level].append(self._weight_of[children])
            else:
                self._entering[level].append(score)

    def step(self, level: int, states: np.ndarray) -> tuple[np.ndarray, Bools]:
        if entering := self._entering.get(level):
            states = np.column_stack([states, np.tile(np.array(entering, np.int32), (len(states), 1))])
        values = self._mdd.levels[level].values
        self._mdd.spend(states.size * values // _CELLS_PER_WORK)
        following = np.repeat(states[:, None], values, axis=1)
        rows, places = np.nonzero(self._level_of[states] == level)
        following[rows, :, places] = self._children[
            self._first_child[states[rows, places]][:, None] + np.arange(values)
        ]
        alive = following[..., 0] != self._mdd.false
        if states.shape[1] == 1:
            self.edge_marks.append(following[..., :0])
            return following, alive

        following[~alive] = self._mdd.false
        weights = self._weight_of[following]
        is_mark = weights != UNMARKED
        following[is_mark] = self._mdd.false
        most = int(is_mark.sum(axis=2).max(initial=0))
        self.edge_marks.append(-np.sort(-weights, axis=2)[..., :most])
        under_way = np.asarray(following.any(axis=(0, 1)))
        under_way[0] = True
        return following[..., under_way], alive

    def accepts(self, states: np.ndarray) -> Bools:
        return np.asarray(states[:, 0] == self._mdd.true)
