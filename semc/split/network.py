"""The parts as a factor graph. Each variable has some *states*: true and false, or one for each value."""

from collections import defaultdict
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from semc.artifact.file import Artifact
from semc.artifact.parts import Parts, Use
from semc.circuit.circuit import TRUE
from semc.compiler.alignment import whole_variables
from semc.engine import queries
from semc.engine.engine import Engine
from semc.engine.leaves import Leaves
from semc.engine.weighted import weighted
from semc.logic.signature import Signature
from semc.logic.theory import Tally
from semc.logic.topology import distances_from, far_ends

NO_STATE = -1
_EDGES_PER_MESSAGE = 60  # that cost as much


class Factor:
    """A circuit that takes any log-weight for each state of its variables, and then its scores' weights."""

    def __init__(self, part: Artifact) -> None:
        circuit, signature = part.circuit, part.signature
        self.variables = [columns for columns in whole_variables(signature) if columns[0] < signature.visible]
        self.groups = set(signature.groups)
        self.has_state = _has_state(signature)[: signature.visible]
        self.width = int(self.has_state.sum())
        inputs = self.width + signature.score_weights
        leaves = Leaves.of(scores=inputs, inputs=inputs, first_state=inputs, columns=inputs, groups=[])
        literals = np.full((circuit.variables, 2), TRUE, np.int32)
        literals[: signature.visible][self.has_state] = leaves.by_column[: self.width, 0]
        marked = np.column_stack([circuit.marks[:, 0], leaves.by_column[self.width + circuit.marks[:, 1], 0]])
        self._engine = Engine(weighted(circuit, leaves, literals, marked))
        tallies = [score.counts for score in part.theory.scores.values()] if signature.scores else []
        self.formulas = [len(own) for tally in tallies if isinstance(tally, Tally) for own in tally.formulas]

    def losses(self, inputs: np.ndarray) -> np.ndarray:
        """For (rows, parts, inputs)."""
        losses, _ = self._engine.run(queries.LOSS, inputs.reshape(-1, inputs.shape[2]))
        return losses.reshape(inputs.shape[:2])

    def flows(self, inputs: np.ndarray) -> np.ndarray:
        _, flows = self._engine.run(queries.MARGINALS, inputs.reshape(-1, inputs.shape[2]))
        return flows.reshape(inputs.shape)


class Layer(NamedTuple):
    """Parts that share a circuit and no variable, and so run as one batch."""

    factor: Factor
    states: np.ndarray  # (parts, factor.width)
    weights: np.ndarray  # (parts, the factor's scores)


class Network:
    def __init__(self, parts: Parts) -> None:
        signature, factors = parts.helpers.signature, [Factor(circuit) for circuit in parts.circuits]

        # A variable's states are its columns' own, as the parts see them. Others are as they were declared.
        seen = [_variables(factors[use.circuit], use) for use in parts.uses]
        has_values = {columns: is_group for own in seen for columns, is_group in own.items()}
        in_parts = {column for columns in has_values for column in columns}
        has_values |= {group: True for group in signature.groups if group[0] not in in_parts}
        covered = {column for columns in has_values for column in columns}
        has_values |= {(column,): False for column in range(signature.compiled) if column not in covered}
        self.variables = sorted(has_values)

        self.state_of = np.full((signature.compiled, 2), NO_STATE)  # for true and for false
        starts = [0]
        for columns in self.variables:
            if has_values[columns]:
                self.state_of[list(columns), 0] = starts[-1] + np.arange(len(columns))
            else:
                self.state_of[columns[0]] = starts[-1], starts[-1] + 1
            starts.append(starts[-1] + (len(columns) if has_values[columns] else 2))
        self.starts, self.states = np.array(starts[:-1]), starts[-1]

        number_of = {columns: number for number, columns in enumerate(self.variables)}
        scopes = [[number_of[columns] for columns in own] for own in seen]
        self.degrees = np.bincount([number for scope in scopes for number in scope], minlength=len(number_of))
        self.is_output = np.array([columns[0] < len(signature.outputs) for columns in self.variables])
        self.layers = [self._layer(factors[uses[0].circuit], uses) for uses in _batches(parts.uses, scopes)]
        self.cost = parts.edges + _EDGES_PER_MESSAGE * sum(layer.states.size for layer in self.layers)
        self.diameter = _diameter(scopes, len(number_of))

    def _layer(self, factor: Factor, uses: list[Use]) -> Layer:
        states = np.array([self.state_of[use.columns][factor.has_state] for use in uses])
        return Layer(factor, states, np.array([use.weights for use in uses], np.int64))


def _has_state(signature: Signature) -> np.ndarray:
    """For each column's true and false. "Not this value" is none."""
    found = np.ones((signature.compiled, 2), np.bool_)
    found[[column for group in signature.groups for column in group], 1] = False
    return found


def _variables(factor: Factor, use: Use) -> dict[tuple[int, ...], bool]:
    """The columns of each, and whether it has values."""
    return {tuple(use.columns[at] for at in own): own in factor.groups for own in factor.variables}


def _diameter(scopes: list[list[int]], variables: int) -> int:
    """About how far apart the furthest parts are, where those that share a variable are one apart."""
    neighbours: list[list[int]] = [[len(scopes) + number for number in scope] for scope in scopes]
    neighbours += [[] for _ in range(variables)]
    for part, scope in enumerate(scopes):
        for number in scope:
            neighbours[len(scopes) + number].append(part)
    return max(distances_from(far_ends(neighbours)[0], neighbours).values(), default=0) // 2


def _batches(uses: list[Use], scopes: list[list[int]]) -> list[list[Use]]:
    """Each part takes the first turn in which none of its variables is taken."""
    turns_taken: dict[int, int] = defaultdict(int)  # for each variable, a bit for each turn
    batches = defaultdict(list)
    for use, scope in zip(uses, scopes, strict=True):
        taken = reduce(or_, (turns_taken[number] for number in scope), 0)
        first_free = ~taken & (taken + 1)
        for number in scope:
            turns_taken[number] |= first_free
        batches[first_free.bit_length(), use.circuit].append(use)
    return [batches[key] for key in sorted(batches)]
