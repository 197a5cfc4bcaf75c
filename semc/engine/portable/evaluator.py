"""The primitive in plain tensor operations: logarithms go up the circuit, and flows come down it.

A flow is a share of the total, so the way down needs no wide numbers. The best state comes down the same
way, with each sum giving its whole flow to one term.
"""

import math
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from semc.circuit.circuit import Ints
from semc.engine.engine import Array
from semc.engine.leaves import FIRST_LEAF
from semc.engine.portable.backend import Backend, backend_of, namespace
from semc.engine.portable.limbs import BestLogarithms, Format, Logarithms, split
from semc.engine.portable.network import Network
from semc.engine.portable.primitive import LossParts, Outcome, Weights, one_float
from semc.engine.queries import Readout
from semc.engine.rounding import exact_sum
from semc.engine.shallow import shallow_program
from semc.engine.weighted import Weighted
from semc.forks import no_fork
from semc.jit import Loop

_FEWEST_BLOCK_ROWS = 128
_MOST_LEVELS_IN_SINGLE = 64  # flows round once at each
_LARGEST_PLAIN_SUM = 2.0**24  # of a row's log-weights, that one float64 holds to far better than float32
_TRUE, _FALSE, _OTHERS = 2, 3, 4  # the blocks of a plane, after the two constants


class _Circuit(NamedTuple):
    network: Network  # its inputs: 0 and 1, the sigmoids' leaves for true, those for false, and the others
    most_scores: int  # that one model earns
    levels: int


class _Loaded(NamedTuple):
    planes: Array
    left: Array  # for each row: the most that the leading limbs left to the others
    gain: Array  # and the most that weights above 1 add to a logarithm


class Evaluator:
    def __init__(self, source: Weighted) -> None:
        self._source, self._leaves = source, source.leaves
        self._circuits: dict[bool, _Circuit] = {}

    def __call__(self, weights: Weights, readout: Readout, *, in_parts: bool) -> Outcome:
        backend, rows = backend_of(weights.logits), weights.logits.shape[0]
        step = max(_FEWEST_BLOCK_ROWS, backend.most_gates_at_once // self._source.circuit.nodes)
        if backend.makes_graph or rows <= step:
            return self._of_block(weights, readout, in_parts)
        blocks = [weights.rows(slice(start, start + step)) for start in range(0, rows, step)]
        return _stacked(backend.xp, [self._of_block(block, readout, in_parts) for block in blocks])

    def _of_block(self, weights: Weights, readout: Readout, in_parts: bool) -> Outcome:
        logits, backend = weights.logits, backend_of(weights.logits)
        circuit = self._circuit(
            is_smooth=_has_rates(weights) or weights.labels is not None or readout is Readout.FLOWS
        )
        form = Format.of(
            backend.xp, logits.dtype, backend.widest(logits.dtype), self._leaves.count + circuit.most_scores
        )
        general, plain = (
            partial(self._evaluate, own, circuit, weights, readout, in_parts) for own in (form, form.plain)
        )
        if in_parts or form.has_wholes:
            return general()
        return Outcome(*backend.either(partial(_is_ordinary, weights, circuit), plain, general))

    def _evaluate(
        self, form: Format, circuit: _Circuit, weights: Weights, readout: Readout, in_parts: bool
    ) -> Outcome:
        logits, backend = weights.logits, backend_of(weights.logits)
        xp, (rows, sigmoids), has_rates = backend.xp, logits.shape, _has_rates(weights)
        loaded = self._load(backend, form, circuit, weights, is_best=readout is Readout.STATE)
        kind = BestLogarithms if readout is Readout.STATE else Logarithms
        arithmetic = kind(
            backend, form, has_slopes=readout is not Readout.NOTHING, is_tempered=weights.is_tempered
        )
        root, slopes = circuit.network.forward(loaded.planes, arithmetic)

        planes = xp.unstack(-root[:, 0])
        has_mass = planes[0] < backend.constant(form.zero) * -0.5
        counts = tuple(xp.where(has_mass, limb, 0.0) for limb in planes[: form.exact])
        parts = LossParts(planes[form.exact], counts, (form.scale,) * form.exact)
        # What the leading limbs left is small, or else no model that matters has any of it.
        small = form.most_left - 2 * self._leaves.count - circuit.most_scores
        is_exact = (loaded.left < small) | (xp.abs(parts.total()) + 2 * loaded.gain < small)
        is_answered = (is_exact | ~has_mass) & ~xp.isnan(loaded.left)
        if weights.is_tempered:
            parts = LossParts(planes[-1])
        parts = parts._replace(rest=xp.where(is_answered, xp.where(has_mass, parts.rest, math.inf), math.nan))
        loss = parts if in_parts else one_float(parts, logits.dtype, is_signed=self._leaves.scores > 0)
        if readout is Readout.NOTHING:
            return Outcome(loss, logits[:, :0], logits[:, :0])

        rounds_little = circuit.levels <= _MOST_LEVELS_IN_SINGLE and not has_rates
        dtype = logits.dtype if rounds_little or readout is Readout.STATE else root.dtype
        seed = xp.reshape(xp.astype(has_mass, dtype), (1, 1, rows))
        flows = circuit.network.backward(xp.concat([seed, 0 * seed]) if has_rates else seed, slopes)[-1]
        true, false = (
            xp.astype(flows[start : start + sigmoids], logits.dtype, copy=False).T
            for start in (FIRST_LEAF, FIRST_LEAF + sigmoids)
        )
        unless_failed = xp.where(is_answered, xp.zeros_like(seed[0, 0]), math.nan)[:, None]
        by_sigmoids = _by_sigmoids(xp, weights, readout, true, false, has_mass[:, None])
        return Outcome(
            loss,
            by_sigmoids + xp.astype(unless_failed, logits.dtype),
            flows[FIRST_LEAF + 2 * sigmoids :].T + unless_failed,
        )

    def _load(
        self, backend: Backend, form: Format, circuit: _Circuit, weights: Weights, is_best: bool
    ) -> _Loaded:
        """From here on, rows are the last axis, so that a gather moves long runs."""
        xp, dtype = backend.xp, backend.widest(weights.logits.dtype)
        (rows, sigmoids), scores = weights.logits.shape, self._leaves.scores

        def by_leaf(matrix: Array) -> Array:
            return backend.transposed(xp.astype(matrix, dtype, copy=False))

        def bound(numbers: Array) -> Array:
            sizes = xp.abs(numbers)
            total = xp.sum(sizes, axis=0)
            return total + circuit.most_scores * xp.max(sizes[-scores:], axis=0) if scores else total

        z = by_leaf(weights.logits)
        unlikely = -xp.abs(z)
        is_certain = unlikely == -math.inf
        numbers = [xp.where(is_certain, 0.0, unlikely)]
        if form.has_wholes:
            numbers[0] = numbers[0] * (1 / form.scale)
        gain = backend.full((rows,), 0, dtype)
        if weights.factors is not None:
            factors, logs, tops = map(by_leaf, (weights.factors, weights.logs, weights.tops))
            high, low = exact_sum(logs * (1 / form.scale), tops * (-1 / form.scale))
            numbers += [low + 0 * factors, high]  # which passes on a NaN
            if scores:
                gain = circuit.most_scores * xp.clip(xp.max(logs[-scores:], axis=0), 0.0, None)
        limbs, left = split(xp, form, xp.concat(numbers) if len(numbers) > 1 else numbers[0], bound)

        is_negative, others = xp.astype(z < 0, dtype), circuit.network.inputs - FIRST_LEAF - 2 * sigmoids
        nothing, zero, planes = backend.full((1, rows), 0, dtype), backend.constant(form.zero), []
        for index, limb in enumerate(limbs):
            own = limb[:sigmoids] if others else limb
            own = xp.where(is_certain, zero, own) if index == 0 else own
            true = own * is_negative
            blocks = [nothing + zero if index == 0 else nothing, nothing, true, own - true]
            if others:
                blocks.append(limb[sigmoids : sigmoids + others] + limb[sigmoids + others :])
            planes.append(blocks)

        first, last = planes[0], planes[-1]
        if not is_best:  # there the likelier leaf weighs 1, as a variable that is left out does
            divisor = xp.log(1 + xp.exp(unlikely))
            last[_TRUE], last[_FALSE] = last[_TRUE] - divisor, last[_FALSE] - divisor
        if weights.labels is not None:
            labels = by_leaf(weights.labels)
            first[_TRUE] = xp.where(labels == 0, zero, first[_TRUE])
            first[_FALSE] = xp.where(labels == 1, zero, first[_FALSE])
        if others:
            first[_OTHERS] = xp.where(factors == 0, zero, first[_OTHERS])
            last[_OTHERS] = last[_OTHERS] + xp.log(xp.where(factors == 0, 1.0, factors))
        if weights.is_tempered:
            planes.append([backend.full((circuit.network.inputs, rows), 0, dtype)])
        elif weights.direction is not None:
            of_others = [by_leaf(weights.rates)] if others else []
            planes.append([nothing, nothing, by_leaf(weights.direction), xp.zeros_like(z), *of_others])
        stacked = xp.concat([block for blocks in planes for block in blocks if block.shape[0]])
        return _Loaded(xp.reshape(stacked, (len(planes), circuit.network.inputs, rows)), left, gain)

    def _circuit(self, is_smooth: bool) -> _Circuit:
        """Unless smooth, it leaves out a sigmoid that is free, whose two weights sum to 1."""
        is_smooth = is_smooth and self._leaves.sigmoids > 0
        if is_smooth not in self._circuits:
            with no_fork():
                self._circuits.setdefault(is_smooth, _lowered(self._source, is_smooth))
        return self._circuits[is_smooth]


def _stacked(xp: Any, outcomes: list[Outcome]) -> Outcome:
    losses, by_sigmoids, flows = zip(*outcomes, strict=True)
    if isinstance(losses[0], LossParts):
        rests, counts, sizes = zip(*losses, strict=True)
        loss = LossParts(xp.concat(rests), tuple(map(xp.concat, zip(*counts, strict=True))), sizes[0])
    else:
        loss = xp.concat(losses)
    return Outcome(loss, xp.concat(by_sigmoids), xp.concat(flows))


def _has_rates(weights: Weights) -> bool:
    return weights.direction is not None or weights.is_tempered


def _is_ordinary(weights: Weights, circuit: _Circuit) -> Array:
    """For each row, whether it has no mask."""
    xp = namespace(weights.logits)
    sizes = xp.sum(xp.abs(weights.logits), axis=1)
    if weights.factors is not None:
        of_others = xp.abs(weights.logs) + xp.abs(weights.tops)
        sizes = sizes + xp.sum(of_others, axis=1) + circuit.most_scores * xp.max(of_others, axis=1)
    return sizes < _LARGEST_PLAIN_SUM


def _lowered(source: Weighted, is_smooth: bool) -> _Circuit:
    leaves = source.leaves
    if is_smooth:
        source = source._replace(leaves=replace(leaves, sigmoids=0))
    program = shallow_program(source, every_leaf=False)
    starts = program.starts[: program.forward + 1]
    results = np.repeat(program.outputs[: program.forward], np.diff(starts))
    terms = np.column_stack([results, program.operands[: starts[-1]]])

    earned = np.zeros(program.slots, np.int64)
    earned[leaves.first_score : leaves.first_score + leaves.scores] = 1
    if leaves.scores:
        _add_up_most(len(terms))(terms, earned)

    node, past_sigmoids = np.arange(program.slots, dtype=np.int32), leaves.first_derived_pair
    node[FIRST_LEAF:past_sigmoids] = node[FIRST_LEAF:past_sigmoids].reshape(2, -1).T.flatten()
    network = Network(leaves.first_score + leaves.scores, node[terms], node[[program.root]])
    return _Circuit(network, int(earned[program.root]), program.forward_levels)


@Loop
def _add_up_most(terms: Ints, counts: np.ndarray) -> None:
    for term in range(len(terms)):
        own = counts[terms[term, 1]] + counts[terms[term, 2]]
        counts[terms[term, 0]] = max(counts[terms[term, 0]], own)


def _by_sigmoids(
    xp: Any, weights: Weights, readout: Readout, true: Array, false: Array, has_mass: Array
) -> Array:
    """From their leaves' flows, or the rates of those."""
    z = weights.logits
    if readout is Readout.FLOWS:
        return true if weights.direction is not None else xp.clip(true, None, 1.0)
    if readout is Readout.STATE:  # a variable that is left out takes its likelier side
        return true + xp.astype((z > 0) & has_mass, z.dtype) * (1 - true - false)
    if weights.is_tempered:
        return -true
    p = 1 / (1 + xp.exp(-z))
    if weights.direction is not None:
        return xp.where(has_mass, p * (1 - p) * weights.direction - true, 0.0)
    gradient = p * false - (1 - p) * true
    return gradient if weights.labels is None else xp.where(weights.labels < 0, gradient, 0.0)
