"""The solver, with every feature, against an exact list of the models and against the compiled engine."""

import numpy as np
import pytest
from test_crossed import MIXES, cases
from test_solver import best_of

from semc.engine import queries
from semc.query.batch import Batch
from semc.query.forms import Context
from semc.query.libraries import NUMPY
from semc.solver import StateSolver

ROUNDING = 1e-4  # of a state's log-weight: 2⁻²⁰ for each of its terms


def batch_of(alpha, case):
    context = Context(scores=case.scores_from(case.weights), **case.conditions())
    return alpha.forms.read(NUMPY, case.in_form(case.logits), "logits", context)[0]


@pytest.mark.parametrize("mix", MIXES)
def test_the_best_states_are_those_of_the_list(mix):
    for alpha, case, rows in cases(mix, 40, 1):
        batch, solver = batch_of(alpha, case), StateSolver(alpha.theory)
        best, proved = best_of(solver, batch)
        expected = alpha.distribution.conditioned(queries.BEST, batch)[1]
        assert proved.all() and (best.shape, best.dtype) == (expected.shape, expected.dtype)
        assert (best[:, case.width :] == expected[:, case.width :]).all()
        states, shortfall, proved = solver.top_k(3, batch)
        assert proved.all()
        for number, row in enumerate(rows):
            exact = row.conditioned(case.logits[number])
            ranked = sorted(exact.log_weights, reverse=True)[:3]
            assert (shortfall[number] < np.inf).sum() == len(ranked)
            assert len(np.unique(states[number], axis=0)) == len(ranked)
            for state, log_weight in zip([best[number], *states[number]], [ranked[0], *ranked], strict=False):
                [found] = exact.log_weights[exact.agrees(state[: case.width])]
                assert abs(found - log_weight) < ROUNDING
            gaps = [min(float(ranked[0] - other), np.finfo(float).max) for other in ranked]
            np.testing.assert_allclose(shortfall[number, : len(gaps)], gaps, atol=ROUNDING)


@pytest.mark.parametrize("mix", MIXES)
def test_states_hold_as_they_do_in_the_circuit(mix):
    for alpha, case, _ in cases(mix, 42, 1):
        batch, rng = batch_of(alpha, case).map(lambda matrix: matrix.repeat(4, axis=0)), case.rng
        states = alpha.distribution.conditioned(queries.SAMPLE, batch)[1]
        kind = rng.random((len(states), 1))
        states = np.where(rng.random(states.shape) < 0.1 * (kind < 0.7), 1 - states, states)
        states[rng.random(states.shape) < 0.4 * (kind > 0.3)] = -1
        partial = Batch(states[:, :0], states, spans=batch.spans)
        expected = alpha.distribution.run(queries.HOLDS, partial)[0] < np.inf
        assert StateSolver(alpha.theory).holds(partial).tolist() == expected.tolist()
