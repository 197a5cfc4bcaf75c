"""The Triton kernel: on a GPU if there is one, and otherwise under Triton's interpreter."""

import os
import subprocess
import sys
from dataclasses import replace
from fractions import Fraction
from functools import cache
from unittest.mock import MagicMock

import enumeration as brute
import numpy as np
import pytest
from conftest import THOROUGH
from enumeration import CONSTRAINTS, cases
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import semc
from semc.circuit.certify import certify
from semc.engine import queries
from semc.engine.engine import Engine
from semc.engine.shallow import in_bands, shallow_program
from semc.learn.edges import edge_layer
from semc.learn.losses import LabelCost, Marginals, SemanticLoss, conditioned_layer
from semc.learn.mixture import mixture_layer
from semc.query.batch import Batch
from semc.query.forms import Context
from semc.query.libraries import NUMPY

torch = pytest.importorskip("torch")
HAS_GPU = torch.cuda.is_available()
if not HAS_GPU and "TRITON_INTERPRET" not in os.environ:
    pytest.skip("NVIDIA's driver is here, but torch cannot use it", allow_module_level=True)
pytest.importorskip("triton")
from semc.engine.gpu.checked import CheckedKernel  # noqa: E402

FIRST_USE_CHECK = CheckedKernel._passes
DEVICE = "cuda" if HAS_GPU else "cpu"
EXAMPLES = settings(max_examples=60 if HAS_GPU or THOROUGH else 6)
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # the interpreter computes masked lanes too


VALUES = """
variables:
  - a
  - colour: [red, green, blue]
  - b
  - n: 0..1
derived:
  - both
  - total: 0..2
constraints:
  - both == (a and colour != red)
  - total == n + a
  - colour == blue -> n == 1
"""
TAGGING = """
variables:
  - tag[..3]: [O, B-X, I-X]
  - flag
constraints:
  spans: bio(tag)
  usually: {rule: 'flag -> tag[0] == O', cost: 2.0}
scores:
  step: transitions(tag)
"""
TOLERANCE = {np.float32: 1e-5, np.float64: 1e-12}


@pytest.fixture(autouse=True)
def quick_interpreter(monkeypatch):
    """Most of its time goes to checks that it then ignores, and to patching Triton anew for each call."""
    if HAS_GPU:
        return
    from triton.runtime.interpreter import InterpretedFunction, interpreter_builder

    usual = InterpretedFunction.__call__

    def call(function, *args, **kwargs):
        if function.fn.__module__.startswith("semc."):  # the launch has patched all that these use
            return function.rewrite()(*args, **kwargs)
        return usual(function, *args, **kwargs)

    monkeypatch.setattr(InterpretedFunction, "__call__", call)
    monkeypatch.setattr(
        interpreter_builder, "options", replace(interpreter_builder.options, sanitize_overflow=False)
    )


@pytest.fixture(autouse=True)
def kernel_alone(monkeypatch):
    """With no first-use check, which would fall back on the portable path where these tests should fail."""
    monkeypatch.setattr("semc.engine.devices.suits_the_kernel", lambda inputs: True)
    monkeypatch.setattr(CheckedKernel, "_passes", lambda *_: True)


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    @cache
    def compile_text(text):
        path = tmp_path_factory.mktemp("rules") / "rules.yaml"
        path.write_text(text)
        return semc.compile(path)

    return compile_text


def on_device(function, batch, *arrays):
    """Call it with tensors. A matrix stands for a batch of inputs alone."""
    batch = batch if isinstance(batch, Batch) else Batch(batch)
    found = function(batch.map(tensor_of), *map(tensor_of, arrays))
    return [part.cpu().numpy() for part in found] if isinstance(found, tuple) else found.cpu().numpy()


def tensor_of(array):
    return torch.tensor(array, device=DEVICE)


def assert_agree(function, batch, *arrays):
    """With the CPU."""
    found, expected = on_device(function, batch, *arrays), function(batch, *arrays)
    tolerance = 10 * TOLERANCE[batch.inputs.dtype.type]
    for own, right in (
        zip(found, expected, strict=True) if isinstance(expected, tuple) else [(found, expected)]
    ):
        assert own.dtype == right.dtype
        assert_allclose(own, right, rtol=tolerance, atol=tolerance, equal_nan=False)


@EXAMPLES
@given(cases(), st.sampled_from([1, 5, 300 if HAS_GPU else 3]))
def test_loss_gradient_and_marginals_match_enumeration_in_every_tier(case, rows):
    alpha, models, rng = case
    z = rng.normal(size=(rows, len(alpha.variables))) * rng.choice([1, 60, 1000], (rows, 1))
    z = z.astype(np.float32).astype(float)
    expected, marginals = brute.loss(models, z), brute.conditioned(models, z) @ models
    for dtype, tolerance in ((np.float64, 1e-12), (np.float32, 1e-5)):
        bound = tolerance * np.maximum(1, expected)
        loss, grad = on_device(SemanticLoss(alpha.distribution).with_gradient, z.astype(dtype))
        assert loss.dtype == dtype and (abs(loss - expected) <= bound).all()
        assert (abs(grad - (np.exp(-np.logaddexp(0, -z)) - marginals)) <= bound[:, None]).all()
        found = on_device(Marginals(alpha.distribution).decode, z.astype(dtype))
        assert (abs(found - marginals) <= bound[:, None]).all()


@EXAMPLES
@given(cases())
def test_curvature_and_layers_agree_with_the_cpu(case):
    alpha, models, rng = case
    whole = models[rng.integers(len(models), size=2)]
    labels, evidence = (np.where(rng.random(whole.shape) < hidden, -1, whole) for hidden in (0.3, 0.8))
    z, direction = rng.normal(size=whole.shape) * [[1], [900]], rng.normal(size=whole.shape)
    for operation in (SemanticLoss(alpha.distribution), Marginals(alpha.distribution)):
        assert_agree(operation.curvature, Batch(z), direction)
    for head in (conditioned_layer(alpha), mixture_layer(alpha, 2), edge_layer(alpha)):
        inputs = rng.normal(size=(2, whole.shape[1] if head.width is None else head.width))
        assert_agree(head.loss.with_gradient, Batch(inputs, evidence, labels))


def labelled_batch(alpha, rng, dtype, rows=2):
    """With scores, ends and holes where the constraint has them, evidence, and partial labels."""
    if alpha.signature.sequences:
        outputs = {"tag": rng.normal(size=(rows, 3, 3)), "flag": rng.normal(size=rows)}
        scores = {"step": 3 * rng.normal(size=(rows, 3, 3))}
        context = Context(scores=scores, mask=np.resize([[1, 0, 1], [1, 1, 1]], (rows, 3)))
    else:
        outputs, context = rng.normal(size=(rows, len(alpha.variables))), Context()
    batch = alpha.forms.read(NUMPY, outputs, "logits", context)[0]
    states = alpha.distribution.run(queries.SAMPLE, batch)[1]
    labels, given = (np.where(rng.random(states.shape) < hidden, -100, states) for hidden in (0.5, 0.85))
    if batch.spans:
        given[:, -3:], labels[:, -3:] = batch.given, -1
    return batch._replace(given=given, labels=labels).map(lambda matrix: matrix.astype(dtype))


@pytest.mark.parametrize(
    ("text", "dtype"), [(VALUES, np.float32), (TAGGING, np.float64)], ids=["values", "tags"]
)
def test_every_query_agrees_with_the_cpu_on_values_sequences_and_scores(compiled, text, dtype):
    alpha, rng = compiled(text), np.random.default_rng(0)
    batch = labelled_batch(alpha, rng, dtype, rows=5000 if HAS_GPU else 2)
    width = alpha.signature.score_weights + batch.labels.shape[1]
    loss, layer = SemanticLoss(alpha.distribution), conditioned_layer(alpha)
    for function in (loss.value, loss.with_gradient, layer.loss.value, layer.loss.with_gradient):
        assert_agree(function, batch)
    assert_agree(layer.marginals.decode, batch)
    assert_agree(loss.curvature, batch, rng.normal(size=batch.inputs.shape).astype(dtype))
    assert_agree(layer.marginals.curvature, batch, rng.normal(size=(len(batch.inputs), width)).astype(dtype))
    for head in (mixture_layer(alpha, 2), edge_layer(alpha)):
        own = rng.normal(size=(len(batch.inputs), head.width)).astype(dtype)
        inputs = np.hstack([batch.inputs[:, : alpha.signature.score_weights], own])
        assert_agree(head.loss.with_gradient, batch._replace(inputs=inputs))
        assert_agree(head.marginals.decode, batch._replace(inputs=inputs))


def exactly_conditioned(models, z):
    """Each model's log-probability given the constraint, from sums of logits that never round."""
    sums = [sum(Fraction(float(x)) for x in z[model == 1]) for model in models]
    leads = np.array([float(max(total - max(sums), -sys.float_info.max)) for total in sums])
    return leads - np.logaddexp.reduce(leads)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("softmax", [False, True])
def test_masks_cancel_and_small_marginals_keep_their_digits(dtype, softmax):
    x, least = semc.array("x", 2, 2), np.finfo(dtype).min
    alpha = semc.compile(semc.permutation(x))
    models = np.array([[1.0, 0, 0, 1], [0, 1, 1, 0]])
    z = np.array(
        [
            [-1e9, -1e9, 0.5, -1],
            [least, 0.3, least, -1],
            [least, 0.5, -1e30, 1],
            [least, 0, 0, -1e30],
            [least, least, -1e9, -1e9],
            [-1e9 + 0.25, 2, -1e9, 1],
            [least, -1e9, least, -1e9],
            [-1e30, 0.7, -1e9, 0],
            [60, 0, 0, 18],
        ],
        dtype,
    )
    distribution = (alpha.with_softmax("x") if softmax else alpha).distribution
    log_probs = np.array([exactly_conditioned(models, row) for row in z])
    marginals, tolerance = np.exp(log_probs) @ models, TOLERANCE[dtype]
    assert_allclose(on_device(Marginals(distribution).decode, z), marginals, rtol=tolerance)
    batch = Batch(z, labels=np.tile(models[0], (len(z), 1)).astype(dtype))
    cost, gradient = on_device(LabelCost(distribution).with_gradient, batch)
    assert_allclose(cost, np.minimum(-log_probs[:, 0], -least), rtol=tolerance, atol=tolerance)
    assert_allclose(gradient, marginals - models[0], atol=tolerance)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_random_masks_give_the_right_numbers_or_nan(dtype):
    """With enough rows to fill a block's lanes. Masks of one huge size, beside -1e9, never give NaN."""
    x, (a, b), rng = semc.array("x", 2, 2), semc.variables("a b"), np.random.default_rng(0)
    alpha = semc.compile((x[0, 0] ^ x[1, 0]) & (a ^ b) & (a | x[0, 1]), variables=[x, a, b]).with_softmax("x")
    models = np.array([[1.0, 0, 0, 1, 1, 0], [0, 1, 1, 0, 1, 0], [0, 1, 1, 0, 0, 1]])
    rows, least = 4096 if HAS_GPU or THOROUGH else 64, np.finfo(dtype).min
    masks = np.array([0, -1e9, least, -1e30, -2e30, -1e13, 1e20])
    kinds = rng.integers(np.resize([3, 4, len(masks)], (rows, 1)), size=(rows, 6))
    z = (rng.normal(size=(rows, 6)) + masks[kinds]).astype(dtype)
    log_probs = np.array([exactly_conditioned(models, row) for row in z])
    marginals, costs = np.exp(log_probs) @ models, np.minimum(-log_probs[:, 0], -least)
    batch = Batch(z, labels=np.tile(models[0], (rows, 1)).astype(dtype))
    found = on_device(lambda batch: alpha.distribution.run(queries.MARGINALS, batch), batch)[1]
    cost = on_device(LabelCost(alpha.distribution).value, batch)
    for own, right, floor in ((found, marginals, 0), (cost[:, None], costs[:, None], TOLERANCE[dtype])):
        is_answered = ~np.isnan(own).any(axis=1)
        assert is_answered[kinds.max(axis=1) < 3].all()
        assert_allclose(own[is_answered], right[is_answered], rtol=TOLERANCE[dtype], atol=floor)


def test_a_forced_mask_on_transitions_changes_only_the_loss(compiled):
    alpha, masks = compiled(TAGGING), np.array([-1e9, np.finfo(np.float32).min, -1e30])
    outputs = {"tag": np.random.default_rng(1).normal(size=(3, 3, 3)), "flag": np.zeros(3)}
    is_masked = np.array([[1, 1, 1], [1, 1, 1], [0, 1, 1]])  # the tags B, I, O meet one, and all others two

    def batch(weights):
        steps = np.where(is_masked, weights[:, None, None], 3.0)
        return alpha.forms.read(NUMPY, outputs, "logits", Context(scores={"step": steps}))[0]

    operation = SemanticLoss(alpha.distribution).with_gradient
    mild, (loss, gradient) = operation(batch(np.full(3, -100.0))), on_device(operation, batch(masks))
    assert_allclose(loss, mild[0] - 100 - masks, rtol=1e-14)
    assert_allclose(gradient, mild[1], atol=1e-12)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_masks_cancel_between_the_components_of_a_mixture(dtype):
    head = mixture_layer(semc.compile(semc.exactly_one(semc.array("x", 2))), 2)
    masks = np.array([-1e9, np.finfo(dtype).min], dtype)[:, None, None]
    rng = np.random.default_rng(1)
    logits, mixing = rng.normal(size=(2, 2, 2)).astype(dtype) + masks, rng.normal(size=(2, 2)).astype(dtype)
    weights = np.exp((logits - masks) + mixing[..., None].astype(float)).sum(axis=1)
    batch = Batch(np.hstack([logits.reshape(2, 4), mixing]), labels=np.eye(2, dtype=dtype))
    expected = -np.log(weights.diagonal() / weights.sum(axis=1))
    assert_allclose(on_device(head.loss.value, batch), expected, atol=TOLERANCE[dtype], rtol=0)


def test_masks_that_cannot_be_counted_give_nan_only_where_they_are_forced():
    a, b, c = semc.variables("a b c")
    z = np.array([[-1e20, -1e25, -1e30], [-1e30, -1.001e30, 0], [1e20, -1e25, 1e30], [-1e20, -1e30, -1e20]])
    loss = on_device(SemanticLoss(semc.compile(a & (b | c)).distribution).value, z)
    assert_allclose(loss, [np.nan, np.nan, 0, 2e20], rtol=1e-12)


def test_an_impossible_value_has_a_marginal_of_exactly_zero():
    a, b, c = semc.variables("a b c")
    z = np.array([[3, 0.5, -1], [900, 0, -np.inf]], np.float32)
    marginals = on_device(Marginals(semc.compile(~a & (b | c)).distribution).decode, z)
    assert (marginals == 0).tolist() == [[True, False, False], [True, False, True]]


def test_bad_values_scores_and_states_stay_in_their_own_rows(compiled):
    alpha = compiled(TAGGING)
    batch = labelled_batch(alpha, np.random.default_rng(2), np.float32, rows=4)
    batch.given[:, :-3] = -1
    expected = SemanticLoss(alpha.distribution).with_gradient(batch)
    batch.inputs[0, alpha.signature.score_weights], batch.inputs[1, 0], batch.given[2, 0] = np.nan, np.inf, 2
    found = on_device(SemanticLoss(alpha.distribution).with_gradient, batch)
    assert np.isnan(found[0][:3]).all() and np.isnan(found[1][:3, 0]).all()
    for own, right in zip(found, expected, strict=True):
        assert_allclose(own[3], right[3], rtol=1e-5, atol=1e-5)


def test_other_queries_and_wrong_shapes_are_refused():
    engine = semc.compile(CONSTRAINTS / "alpha.cnf").distribution.engine()
    z = tensor_of(np.zeros((2, 3)))
    with pytest.raises(TypeError, match="'sample' runs on the host only"):
        engine.run(queries.SAMPLE, z)
    with pytest.raises(TypeError, match=r"needs shape \(2, 3\)"):
        engine.run(queries.CURVATURE, z, None, z[:1])
    assert [part.shape for part in engine.run(queries.GRADIENT, z[:0])] == [(0,), (0, 3)]


def test_no_step_reads_a_value_on_the_host_and_booleans_take_one_launch(compiled, monkeypatch):
    """Tensors on the meta device have no values, so whatever would wait for a GPU raises."""
    kernel = MagicMock()
    monkeypatch.setattr("semc.engine.gpu.launch.evaluate", kernel)
    loss = SemanticLoss(semc.compile(CONSTRAINTS / "alpha.cnf").distribution)
    loss.with_gradient(Batch(torch.empty(2, 3, device="meta")))
    assert kernel.__getitem__.call_count == 1
    for alpha in map(compiled, (VALUES, TAGGING)):
        batch = labelled_batch(alpha, np.random.default_rng(0), np.float32)
        batch = batch.map(lambda matrix: torch.empty(matrix.shape, device="meta"))
        assert SemanticLoss(alpha.distribution).curvature(batch, batch.inputs).is_meta
        for head in (conditioned_layer(alpha), mixture_layer(alpha, 2), edge_layer(alpha)):
            width = alpha.signature.score_weights + (head.width or len(alpha.variables))
            own = batch._replace(inputs=torch.empty(2, width, device="meta"))
            assert head.loss.with_gradient(own)[1].shape == (2, width) and head.marginals.decode(own).is_meta


def test_zero_mass_saturation_and_nan_stay_in_their_own_rows():
    a, b = semc.variables("a b")
    z = np.array([[-np.inf, -np.inf], [-np.inf, 0], [-1000, -np.inf], [np.nan, 0]], np.float32)
    loss, grad = on_device(SemanticLoss(semc.compile(a | b).distribution).with_gradient, z)
    assert_allclose(loss, [np.inf, np.log(2), 1000, np.nan], rtol=1e-6)
    assert_allclose(grad, [[0, 0], [0, -0.5], [-1, 0], [np.nan, np.nan]], atol=1e-6)


def test_a_broken_label_gives_nan_for_its_row():
    layer = LabelCost(semc.compile(CONSTRAINTS / "alpha.cnf").distribution)
    labels = np.array([[1.0, 0, 0], [1, 1, 0], [0.5, 0, 0]])
    loss = on_device(layer.value, Batch(np.zeros((3, 3)), labels=labels))
    assert_allclose(loss, [np.log(3), np.nan, np.nan])


@pytest.mark.parametrize("rows", [1, 130, 700, 5000, 40_000] if HAS_GPU else [2])
def test_wide_levels_and_softmax_groups_agree_with_the_cpu(rows):
    alpha = semc.compile(semc.permutation(semc.array("x", *[10 if HAS_GPU else 4] * 2)))
    z = np.random.default_rng(rows).normal(size=(rows, len(alpha.variables))).astype(np.float32)
    ranking = semc.compile(CONSTRAINTS / "ranking.yaml").with_softmax("rank")
    for constraint, x in ((alpha, z), (ranking, z[:, :16].copy())):
        operation = SemanticLoss(constraint.distribution).with_gradient
        for found, expected in zip(on_device(operation, x), operation(Batch(x)), strict=True):
            assert_allclose(found, expected, rtol=1e-5, atol=1e-5)
    loss = on_device(SemanticLoss(alpha.distribution).value, z)
    assert_allclose(loss, alpha.loss(logits=z), rtol=1e-5)


@given(cases())
def test_regrouping_keeps_the_weighted_count_and_the_flows(case):
    alpha, models, rng = case
    source, z = alpha.distribution.engine().source, rng.normal(size=(3, models.shape[1]))
    regrouped = in_bands(source.circuit)
    loss, flows = Engine(source._replace(circuit=regrouped)).run(queries.MARGINALS, z)
    assert_allclose(loss, brute.loss(models, z), atol=1e-12)
    assert_allclose(flows, brute.conditioned(models, z) @ models, atol=1e-12)
    assert certify(regrouped).decomposable == "proved"


def test_exactly_one_of_many_takes_few_levels_and_matches_the_closed_form():
    classes = 2000 if HAS_GPU else 100
    alpha = semc.compile(semc.exactly_one(semc.array("x", classes)))
    for every_leaf in (False, True):
        assert len(shallow_program(alpha.distribution.engine().source, every_leaf).levels) < 7 * classes**0.5
    z = np.random.default_rng(0).normal(size=(2, classes)) - [[0], [9]]
    loss, grad = on_device(SemanticLoss(alpha.distribution).with_gradient, z)
    log_sum = np.logaddexp.reduce(z, axis=1)
    assert_allclose(loss, np.logaddexp(0, z).sum(axis=1) - log_sum, rtol=1e-12)
    assert_allclose(grad, 1 / (1 + np.exp(-z)) - np.exp(z - log_sum[:, None]), atol=1e-12)


AHEAD_OF_TIME = """
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from semc.engine.gpu.kernel import SIZES, evaluate
types = dict.fromkeys(["logits", "labels", "direction", "by_sigmoids"], "*fp32") | dict.fromkeys(SIZES, "i32")
types |= dict.fromkeys(["factors", "wholes", "masks", "rates", "flows", "scratch", "bounds"], "*fp64")
types |= dict(chunks="*i64", code="*i32", derivatives="*i32")
for constants in (
    dict(READOUT="GRADIENT", LABELLED=False, DUAL=False, IN_PARTS=False, TIERS=3, ROWS=4, WIDTH=32),
    dict(READOUT="FLOWS", LABELLED=True, DUAL=True, IN_PARTS=True, TIERS=1, ROWS=1, WIDTH=128),
):
    types["losses"] = "*fp64" if constants["IN_PARTS"] else "*fp32"
    signature = {name: types.get(name, "constexpr") for name in evaluate.arg_names}
    kernel = triton.compile(ASTSource(evaluate, signature, constants), target=GPUTarget("cuda", 90, 32))
    print(kernel.asm["cubin"][1:4].decode(), "sm_90" in kernel.asm["ptx"])
"""


def test_the_kernel_compiles_for_sm_90(tmp_path):
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    run = subprocess.run(
        [sys.executable, "-c", AHEAD_OF_TIME], env=environment, capture_output=True, text=True
    )
    assert run.stdout.split() == ["ELF", "True"] * 2, run.stderr


def test_the_kernel_passes_the_check_of_its_first_use(compiled, monkeypatch):
    monkeypatch.setattr(CheckedKernel, "_passes", FIRST_USE_CHECK)
    monkeypatch.setattr(CheckedKernel, "is_retired", False)
    alpha = compiled(VALUES)
    batch, layer = (
        labelled_batch(alpha, np.random.default_rng(0), np.float32, rows=3),
        conditioned_layer(alpha),
    )
    for function in (layer.loss.with_gradient, layer.marginals.decode):
        assert_agree(function, batch)
    assert not CheckedKernel.is_retired
