"""The portable path in torch: its accuracy, that it stays on a device, and when it replaces the kernel."""

import logging
import sys
from fractions import Fraction
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import semc
from semc.engine import queries
from semc.engine.portable.backend import backend_of
from semc.engine.portable.evaluator import Evaluator
from semc.query.batch import Batch

torch = pytest.importorskip("torch")
from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402

import semc.torch as st  # noqa: E402
from semc.engine.gpu.checked import CheckedKernel  # noqa: E402

LEAST = float(np.finfo(np.float32).min)
with_and_without_float64 = pytest.mark.parametrize("float64", [True, False])


@with_and_without_float64
def test_three_thousand_variables_keep_the_bounds(float64):
    layer = st.ConstraintLayer(semc.exactly_one(semc.array("x", 3000)), "none")
    z = (
        torch.randn(6, 3000, generator=torch.Generator().manual_seed(0))
        * torch.tensor([[0, 1, 1000, 1, 1, 99]]).T
    )
    z[3] -= 1e4
    z[4] += LEAST
    z[5] -= 1e9
    with st.portable(float64):
        marginals, cost, state = layer.marginals(z), layer(z, torch.eye(6, 3000)), layer(z)
    assert_allclose(marginals, z.double().softmax(1), rtol=1e-4, atol=1e-33)
    assert_allclose(marginals, z.double().softmax(1), atol=1e-5)
    assert_allclose(cost, -z.double().log_softmax(1).diagonal(), rtol=1e-5, atol=1e-5)
    assert (state.sum(1) == 1).all() and torch.equal((state * z).sum(1), z.amax(1))


@with_and_without_float64
def test_a_long_chain_with_masked_transitions_keeps_the_bounds(float64):
    tag, rng = semc.sequence("tag", 256, ["O", "B-X", "I-X"]), np.random.default_rng(0)
    alpha = semc.compile(semc.bio(tag), scores={"step": semc.transitions(tag)})
    z = (rng.normal(size=(4, 256, 3)) * np.reshape([0, 1, 30, 1], (4, 1, 1))).astype(np.float32)
    steps = rng.normal(size=(4, 3, 3)).astype(np.float32)
    steps[1], z[3, :, :2] = -1e9, LEAST
    with st.portable(float64):
        found = st.ConstraintLayer(alpha).marginals(torch.tensor(z), scores={"step": torch.tensor(steps)})
    assert_allclose(found, alpha.marginals(logits=z.astype(float), scores={"step": steps}), atol=1e-5)


@pytest.mark.parametrize(("dtype", "float64"), [(np.float32, True), (np.float32, False), (np.float64, True)])
def test_masks_of_two_sizes_are_exact_and_more_are_exact_or_nan(dtype, float64):
    x, rng = semc.array("x", 3, 3), np.random.default_rng(0)
    models = np.array(
        [
            grid.ravel()
            for bits in product((0, 1), repeat=9)
            for grid in [np.reshape(bits, (3, 3))]
            if (grid.sum(0) * grid.sum(1) == 1).all()
        ]
    )
    sizes = np.array([0, -1e9, np.finfo(dtype).min, -1e30, -1.001e30, -1e13, 1e20, -1e25])
    kinds = rng.integers(len(sizes), size=(300, 9))
    kinds[:200] = np.take_along_axis(kinds[:200] * (np.arange(9) < 2), rng.integers(3, size=(200, 9)), axis=1)
    z = (rng.normal(size=kinds.shape) + sizes[kinds]).astype(dtype)
    sums = [[sum(Fraction(float(logit)) for logit in row[model == 1]) for model in models] for row in z]
    weights = np.exp([[float(max(total - max(row), -1e4)) for total in row] for row in sums])
    with st.portable(float64):
        found = st.ConstraintLayer(semc.permutation(x)).marginals(torch.tensor(z)).numpy()
    is_answered = ~np.isnan(found).any(axis=1)
    assert is_answered[:200].all()
    expected = weights @ models / weights.sum(axis=1, keepdims=True)
    assert_allclose(found[is_answered], expected[is_answered], atol=1e-5 if dtype is np.float32 else 1e-12)


def test_ties_give_a_valid_state_in_every_block_of_rows():
    alpha = semc.compile(semc.permutation(semc.array("x", 6, 6)))
    z = torch.randint(2, (2000, 36), generator=torch.Generator().manual_seed(0)).float()
    z[0] = 0
    with st.portable():
        states = st.ConstraintLayer(alpha)(z)
        costs = st.ConstraintLayer(alpha, "none")(z, states)
    assert alpha.satisfied(states.numpy()).all()
    assert_allclose(costs, -alpha.log_prob(alpha.mode(logits=z.numpy()), logits=z.numpy()), rtol=1e-5)


def test_constant_and_one_literal_constraints_and_empty_batches():
    a, b = semc.variables("a b")
    for formula in (a | ~a, ~a, a & b):
        alpha, z = semc.compile(formula, variables=[a, b]), torch.tensor([[0.5, -1], [-2, 3]])
        for rows, module in product(
            (z, z[:0]), (st.SemanticLoss, st.FuzzyLoss, st.EntropyLoss, st.ConstraintLayer)
        ):
            with st.portable():
                found = module(alpha, reduction="none")(rows)
            torch.testing.assert_close(found, module(alpha, reduction="none")(rows))


def every_call(device):
    """Functions of logits of shape (rows, 3), each with a result for each row."""
    a, b, c = semc.variables("a b c")
    alpha = semc.compile([semc.implies(b, a), semc.implies(c, b)], variables=[a, b, c])
    layer, lift, known = (
        st.ConstraintLayer(alpha, "none"),
        st.HierarchyLayer(alpha, "none"),
        np.tri(3)[[0, 0, 1, 1]],
    )
    layers = [layer, lift]
    for form in ("mixture", "edges", "sets"):
        layers.append(
            st.SemanticProbabilisticLayer(
                alpha, 3, form, 2, "none", sets=known if form == "sets" else None
            ).to(device)
        )
    tag = semc.sequence("tag", 2, ["O", "B-X", "I-X"])
    tagger = st.ConstraintLayer(semc.compile(semc.bio(tag), scores={"step": semc.transitions(tag)})).to(
        device
    )
    return [
        *(kind(alpha, reduction="none") for kind in (st.SemanticLoss, st.EntropyLoss, st.FuzzyLoss)),
        *layers,
        *(lambda z, own=own: own(z, torch.zeros_like(z)) for own in layers),
        *(own.marginals for own in layers if own is not lift),
        lambda z: tagger.marginals(z[:, None], mask=z[:, :1] != 9),
    ]


class _NoFloat64(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        result = operator(*arguments, **keywords or {})
        assert getattr(result, "dtype", None) != torch.float64, operator
        return result


def test_everything_stays_on_a_device_that_has_no_kernel_and_no_float64(monkeypatch):
    """Tensors on the meta device have no values, so a copy to the host, or a look at one, raises."""
    z = torch.empty(5, 3, device="meta", requires_grad=True)
    monkeypatch.setattr(backend_of(z), "has_float64", False)
    for call in every_call("meta"):
        with _NoFloat64():
            found = call(z)
            assert found.is_meta and (
                not found.requires_grad or torch.autograd.grad(found.sum(), z)[0].is_meta
            )


def test_a_bad_row_is_nan_and_leaves_the_others_alone():
    z = torch.tensor([[0.5, -1, 2], [0, torch.nan, 0]])
    for call in every_call("cpu"):
        with st.portable():
            found = call(z)
        assert found[1].isnan().all()
        torch.testing.assert_close(found[:1], call(z[:1]))


@pytest.fixture
def with_kernel(monkeypatch):
    """Runs a loss on a supposed CUDA device, whose kernel is the portable path with some fault."""
    monkeypatch.setattr("semc.engine.devices.suits_the_kernel", lambda inputs: True)
    monkeypatch.setattr(CheckedKernel, "is_retired", False)

    def run(fault):
        launches = []

        class Kernel(Evaluator):
            def variant(self, *_):
                return "the only one"

            def __call__(self, *arguments, **keywords):
                launches.append(arguments)
                return fault(super().__call__(*arguments, **keywords))

        monkeypatch.setitem(sys.modules, "semc.engine.gpu.launch", fault and SimpleNamespace(Kernel=Kernel))
        for count in (1, 2):
            alpha, z = semc.compile(semc.exactly(count, semc.array("y", 5))), torch.zeros(4, 5)
            for _ in range(2):
                found = alpha.distribution.run(queries.GRADIENT, Batch(z))
                for own, right in zip(found, alpha.loss_and_grad(logits=z.numpy()), strict=True):
                    assert_allclose(own, right, atol=1e-6)
        return len(launches)

    return run


def lacks_a_compiler(outcome):
    raise RuntimeError("Failed to find C compiler")


@pytest.mark.parametrize(
    ("fault", "launches", "cause"),
    [
        (None, 0, "ModuleNotFoundError"),
        (lacks_a_compiler, 1, "C compiler"),
        (lambda outcome: outcome._replace(by_sigmoids=outcome.by_sigmoids * 1.01), 1, "differ"),
        (lambda outcome: outcome._replace(loss=outcome.loss * torch.nan), 1, "differ"),
    ],
)
def test_a_kernel_that_fails_or_disagrees_is_retired_with_one_warning(
    with_kernel, caplog, fault, launches, cause
):
    with caplog.at_level(logging.WARNING, "semc"):
        assert with_kernel(fault) == launches
    assert len(caplog.messages) == 1 and cause in caplog.text


def test_a_kernel_that_agrees_is_checked_once_for_each_constraint(with_kernel, caplog):
    assert with_kernel(lambda outcome: outcome) == 6 and not caplog.messages
