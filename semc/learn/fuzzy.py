"""Fuzzy penalties: the sum over a formula's conjuncts of one minus their truth, less its scores."""

import math
from itertools import groupby
from typing import Literal, NamedTuple, get_args

import numpy as np

from semc.engine import queries
from semc.engine.engine import Array
from semc.engine.portable.backend import backend_of
from semc.engine.portable.layout import Picker, filled, joined
from semc.errors import InputError, RowError
from semc.jit import Loop, helper
from semc.learn.fuzzy_network import FuzzyNetwork
from semc.learn.operation import Head, Loss
from semc.learn.spelling import HARD, Spelling, spelling_of
from semc.logic.theory import Theory
from semc.query.arrays import (
    UNKNOWN,
    check_numbers,
    fix_logits,
    log_softmax,
    namespace,
    refuse,
    sigmoid,
    unless_nan,
)
from semc.query.batch import Batch, Spans, in_blocks
from semc.query.columns import Columns, Run
from semc.query.device_packing import packing_for
from semc.query.faults import explain
from semc.query.forms import Forms

Logic = Literal["product", "godel", "lukasiewicz"]
LOGICS: tuple[str, ...] = get_args(Logic)
_PRODUCT, _GODEL = 0, 1
_TILE = 32


def fuzzy_penalty(theory: Theory, logic: Logic = "product") -> Head:
    return Head(Forms(theory.signature), FuzzyPenalty(theory, logic))


class _Plan(NamedTuple):
    spelling: Spelling
    softmaxes: list[np.ndarray]  # for each size of group, the columns of those that have it
    in_order: Picker  # from all the outputs followed by those columns, takes each one's last


class FuzzyPenalty(Loss):
    """A value's truth is its probability. A derived variable has none, so it must be given."""

    on_device = True

    def __init__(self, theory: Theory, logic: Logic = "product") -> None:
        if logic not in LOGICS:
            raise InputError(f"unknown logic {logic!r}: choose from {', '.join(LOGICS)}")
        if theory.signature.hidden:
            raise InputError("a fuzzy penalty needs a value for every variable, and some here are hidden")
        self._theory, self._logic, self._columns = theory, LOGICS.index(logic), Columns(theory.signature)
        self._scores = theory.signature.score_weights
        self._plans: dict[Spans, _Plan] = {}
        self._networks: dict[Spans, FuzzyNetwork] = {}
        if not self._columns.sequences:
            self._plan(())  # now, so that a rule past the limits is refused before training starts

    def by_probs(self, probs: Array, spans: Spans = ()) -> tuple[Array, Array]:
        """Each row's penalty and its gradient, from the weights of scores and the truth of each column."""
        gates, terms = spelling = self._plan(spans).spelling
        if not isinstance(probs, np.ndarray):
            if spans not in self._networks:
                self._networks[spans] = FuzzyNetwork(spelling, self._scores, self._columns.state_width(spans))
            return self._networks[spans](probs, LOGICS[self._logic])
        steps = 3 * len(probs) * (len(gates) + len(terms) + probs.shape[1])
        truths, slopes = np.zeros((2, 1 + probs.shape[1] - self._scores + len(gates), min(len(probs), _TILE)))
        work = _Work(
            np.ascontiguousarray(probs),
            gates,
            terms,
            truths,
            slopes,
            np.zeros(len(probs)),
            np.zeros(probs.shape, probs.dtype),
        )
        _add_penalty(steps)(work, self._scores, self._logic)
        return work.penalty.astype(probs.dtype), work.gradient

    def with_gradient(self, batch: Batch) -> tuple[Array, Array]:
        try:
            value, gradient = in_blocks(self._packed if batch.spans else self._by_logits, batch)
        except RowError as error:
            raise explain(error, queries.LOSS, batch, self._columns, has_logits=True) from None
        return value, gradient

    def _packed(self, batch: Batch) -> tuple[Array, Array]:
        packing = packing_for(self._columns, batch.spans, batch.given)
        runs = [Run(0, self._scores), *self._columns.outputs]
        inputs = packing.pack(batch.inputs, runs, -math.inf)
        given = packing.pack(batch.given, self._columns.state, UNKNOWN)
        value, gradient = self._by_logits(Batch(inputs, given, spans=packing.spans))
        return value, packing.unpack(gradient, runs, (0, 0))

    def _by_logits(self, batch: Batch) -> tuple[Array, Array]:
        xp, plan = namespace(batch.inputs), self._plan(batch.spans)
        weights, z = batch.inputs[:, : self._scores], batch.inputs[:, self._scores :]
        others = z[:, :0]  # the derived columns and the ends
        if batch.given is not None or self._columns.derived:
            given = others if batch.given is None else batch.given
            given = joined(filled(z, self._columns.state_width(batch.spans) - given.shape[1], UNKNOWN), given)
            z, others = fix_logits(z, given[:, : z.shape[1]]), given[:, z.shape[1] :]
            if others.shape[1]:
                is_missing = ~xp.all((others == 0) | (others == 1), axis=1)
                z = refuse(is_missing, "a fuzzy penalty needs the derived variables given", z)
        check_numbers(z)
        if self._scores:
            z = refuse(
                ~xp.all(xp.isfinite(weights), axis=1), "a fuzzy penalty needs finite weights and costs", z
            )

        of_groups = [xp.exp(log_softmax(logits)[0]) for logits in _grouped(plan, z)]
        probs = _merged(plan, sigmoid(z), of_groups)
        value, gradient = self.by_probs(joined(weights, probs, others), batch.spans)
        by_logs = gradient[:, self._scores : batch.inputs.shape[1]] * probs
        by_groups = [
            own - p * xp.sum(own, axis=-1, keepdims=True)
            for own, p in zip(_grouped(plan, by_logs), of_groups, strict=True)
        ]
        gradient = joined(gradient[:, : self._scores], _merged(plan, by_logs * (1 - probs), by_groups))
        return unless_nan(z, value), unless_nan(z, gradient)

    def _plan(self, spans: Spans) -> _Plan:
        if spans not in self._plans:
            kept = self._columns.kept(spans)
            place = {
                column: index
                for index, column in enumerate(kept[: self._columns.output_width(spans)].tolist())
            }
            groups = [
                [place[column] for column in group if column in place]
                for group in self._theory.signature.groups
            ]
            by_size = groupby(sorted(filter(None, groups), key=len), len)
            softmaxes, order = [np.array([*same]) for _, same in by_size], np.arange(len(place))
            members = [column for groups in softmaxes for column in groups.flat]
            order[members] = len(place) + np.arange(len(members))
            self._plans[spans] = _Plan(spelling_of(self._theory, kept), softmaxes, Picker(order))
        return self._plans[spans]


def _grouped(plan: _Plan, outputs: Array) -> list[Array]:
    """(rows, groups, values), for each size of group."""
    backend = backend_of(outputs)
    return [backend.take(outputs, backend.constant(groups), 1) for groups in plan.softmaxes]


def _merged(plan: _Plan, of_sigmoids: Array, of_groups: list[Array]) -> Array:
    flat = [own.reshape(own.shape[0], own.shape[1] * own.shape[2]) for own in of_groups]
    return plan.in_order(joined(of_sigmoids, *flat))


class _Work(NamedTuple):
    inputs: np.ndarray
    gates: np.ndarray
    terms: np.ndarray
    truths: np.ndarray  # of a tile of rows: false, the columns, and then the gates
    slopes: np.ndarray
    penalty: np.ndarray
    gradient: np.ndarray


@helper
def _truth(truths: np.ndarray, reference: int, lane: int) -> float:
    return abs((reference & 1) - truths[reference >> 1, lane])


@helper
def _add_slope(slopes: np.ndarray, reference: int, lane: int, slope: float) -> None:
    slopes[reference >> 1, lane] += (1 - 2 * (reference & 1)) * slope


@Loop
def _add_penalty(work: _Work, scores: int, logic: int) -> None:
    inputs, gates, terms, truths, slopes = work.inputs, work.gates, work.terms, work.truths, work.slopes
    penalty, gradient, rows = work.penalty, work.gradient, len(inputs)
    first_gate = len(truths) - len(gates)
    columns = first_gate - 1
    for start in range(0, rows, _TILE):
        lanes = min(_TILE, rows - start)
        for lane in range(lanes):
            for column in range(columns):
                truths[1 + column, lane] = inputs[start + lane, scores + column]
        for gate in range(len(gates)):
            a, b = gates[gate, 0], gates[gate, 1]
            for lane in range(lanes):
                x, y = _truth(truths, a, lane), _truth(truths, b, lane)
                truths[first_gate + gate, lane] = (
                    x * y if logic == _PRODUCT else min(x, y) if logic == _GODEL else max(x + y - 1, 0.0)
                )
        for node in range(len(slopes)):
            for lane in range(lanes):
                slopes[node, lane] = 0
        for term in range(len(terms)):
            formula, weight = terms[term, 0], terms[term, 1]
            if weight == HARD:
                for lane in range(lanes):
                    penalty[start + lane] += _truth(truths, formula, lane)
                    _add_slope(slopes, formula, lane, 1.0)
            else:
                for lane in range(lanes):
                    truth, factor = _truth(truths, formula, lane), -inputs[start + lane, weight]
                    penalty[start + lane] += factor * truth
                    gradient[start + lane, weight] -= truth
                    _add_slope(slopes, formula, lane, factor)
        for gate in range(len(gates) - 1, -1, -1):
            a, b = gates[gate, 0], gates[gate, 1]
            for lane in range(lanes):
                x, y = _truth(truths, a, lane), _truth(truths, b, lane)
                by_x = y if logic == _PRODUCT else 1.0 * (x <= y) if logic == _GODEL else 1.0 * (x + y > 1)
                by_y = x if logic == _PRODUCT else 1 - by_x if logic == _GODEL else by_x
                _add_slope(slopes, a, lane, by_x * slopes[first_gate + gate, lane])
                _add_slope(slopes, b, lane, by_y * slopes[first_gate + gate, lane])
        for lane in range(lanes):
            for column in range(columns):
                gradient[start + lane, scores + column] = slopes[1 + column, lane]
