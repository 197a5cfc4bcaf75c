"""The Triton kernel: on a GPU if there is one, and otherwise under Triton's interpreter."""

import copy
import os
import subprocess
import sys

import enumeration as brute
import numpy as np
import pytest
from conftest import THOROUGH
from enumeration import CONSTRAINTS, cases
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from semc.engine.tasks import Task

import semc
from semc.circuit.certify import certify
from semc.engine.engine import Engine
from semc.engine.gpu.shallow import in_bands, shallow_program
from semc.learn.edges import EdgeLayer
from semc.learn.losses import Marginals, SemanticLoss
from semc.learn.mixture import ConditionedLayer, MixtureLayer

torch = pytest.importorskip("torch")
HAS_GPU = torch.cuda.is_available()
if not HAS_GPU:
    os.environ["TRITON_INTERPRET"] = "1"
pytest.importorskip("triton")

DEVICE = "cuda" if HAS_GPU else "cpu"
EXAMPLES = settings(max_examples=60 if HAS_GPU or THOROUGH else 6)
needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="needs a GPU")
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # the interpreter computes masked lanes too


def on_device(function, *arrays):
    outputs = function(*(None if a is None else torch.tensor(a, device=DEVICE) for a in arrays))
    return [output.cpu().numpy() for output in outputs]


@EXAMPLES
@given(cases(), st.sampled_from([1, 5, 300 if HAS_GPU else 3]))
def test_loss_gradient_and_marginals_match_enumeration_in_every_tier(case, rows):
    alpha, models, rng = case
    z = rng.normal(size=(rows, len(alpha.variables))) * rng.choice([1, 60, 1000], (rows, 1))
    z = z.astype(np.float32).astype(float)
    expected, marginals = brute.loss(models, z), brute.conditioned(models, z) @ models
    for dtype, tolerance in ((np.float64, 1e-12), (np.float32, 1e-5)):
        bound = tolerance * np.maximum(1, expected)
        loss, grad = on_device(SemanticLoss(alpha), z.astype(dtype))
        assert loss.dtype == dtype and (abs(loss - expected) <= bound).all()
        assert (abs(grad - (np.exp(-np.logaddexp(0, -z)) - marginals)) <= bound[:, None]).all()
        assert (abs(on_device(Marginals(alpha), z.astype(dtype))[1] - marginals) <= bound[:, None]).all()


@EXAMPLES
@given(cases())
def test_curvature_and_layers_agree_with_the_cpu(case):
    alpha, models, rng = case
    whole = models[rng.integers(len(models), size=2)]
    labels, evidence = (np.where(rng.random(whole.shape) < hidden, -1, whole) for hidden in (0.3, 0.8))
    z, direction = rng.normal(size=whole.shape) * [[1], [900]], rng.normal(size=whole.shape)
    for curvature in (SemanticLoss(alpha).curvature, Marginals(alpha).curvature):
        assert_allclose(on_device(curvature, z, direction)[1], curvature(z, direction)[1], atol=1e-9)
    for layer in (ConditionedLayer(alpha), MixtureLayer(alpha, 2), EdgeLayer(alpha)):
        inputs = rng.normal(size=(2, layer.loss.width)), labels, evidence
        for found, expected in zip(on_device(layer.loss, *inputs), layer.loss(*inputs), strict=True):
            assert_allclose(found, expected, atol=1e-11)


def test_zero_mass_saturation_and_nan_stay_in_their_own_rows():
    a, b = semc.variables("a b")
    z = np.array([[-np.inf, -np.inf], [-np.inf, 0], [-1000, -np.inf], [np.nan, 0]], np.float32)
    loss, grad = on_device(SemanticLoss(semc.compile(a | b)), z)
    assert_allclose(loss, [np.inf, np.log(2), 1000, np.nan], rtol=1e-6)
    assert_allclose(grad, [[0, 0], [0, -0.5], [-1, 0], [np.nan, np.nan]], atol=1e-6)


def test_a_broken_label_gives_nan_for_its_row():
    layer = ConditionedLayer(semc.compile(CONSTRAINTS / "alpha.cnf"))
    loss = on_device(layer.loss, np.zeros((3, 3)), np.array([[1.0, 0, 0], [1, 1, 0], [0.5, 0, 0]]))[0]
    assert_allclose(loss, [np.log(3), np.nan, np.nan])


@pytest.mark.parametrize("rows", [1, 130, 700, 5000, 40_000] if HAS_GPU else [2])
def test_wide_levels_and_softmax_groups_agree_with_the_cpu(rows):
    alpha = semc.compile(semc.permutation(semc.array("x", *[10 if HAS_GPU else 4] * 2)))
    z = np.random.default_rng(rows).normal(size=(rows, len(alpha.variables))).astype(np.float32)
    ranking = semc.compile(CONSTRAINTS / "ranking.yaml").with_softmax("rank")
    for operation, x in ((SemanticLoss(alpha), z), (SemanticLoss(ranking), z[:, :16].copy())):
        for found, expected in zip(on_device(operation, x), operation(x), strict=True):
            assert_allclose(found, expected, rtol=1e-5, atol=1e-5)
    loss = on_device(lambda x: alpha.distribution.engine.run(Task.LOSS, x), z)[0]
    assert_allclose(loss, alpha.loss(logits=z), rtol=1e-5)


@given(cases())
def test_regrouping_keeps_the_weighted_count(case):
    alpha, models, rng = case
    regrouped, z = in_bands(alpha.distribution.engine.circuit), rng.normal(size=(3, models.shape[1]))
    assert_allclose(Engine(regrouped).run(Task.LOSS, z)[0], brute.loss(models, z), atol=1e-12)
    assert certify(regrouped).decomposable == "proved"


def test_exactly_one_of_many_takes_few_levels_and_matches_the_closed_form():
    classes = 2000 if HAS_GPU else 100
    alpha = semc.compile(semc.exactly_one(semc.array("x", classes)))
    engine = alpha.distribution.engine
    assert len(shallow_program(engine.circuit, engine.program).levels) < 7 * classes**0.5
    z = np.random.default_rng(0).normal(size=(2, classes)) - [[0], [9]]
    loss, grad = on_device(SemanticLoss(alpha), z)
    log_sum = np.logaddexp.reduce(z, axis=1)
    assert_allclose(loss, np.logaddexp(0, z).sum(axis=1) - log_sum, rtol=1e-12)
    assert_allclose(grad, 1 / (1 + np.exp(-z)) - np.exp(z - log_sum[:, None]), atol=1e-12)


AHEAD_OF_TIME = """
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from semc.engine.gpu.kernel import SIZES, evaluate
constants = dict(TASK="gradient", TIERS=3, ROWS=4, WIDTH=32)
types = dict.fromkeys(["logits", "direction", "values", "results"], "*fp32") | dict.fromkeys(SIZES, "i32")
types |= dict(scratch="*fp64", chunks="*i64", code="*i32", derivatives="*i32", floors="*fp64")
signature = {name: types.get(name, "constexpr") for name in evaluate.arg_names}
kernel = triton.compile(ASTSource(evaluate, signature, constants), target=GPUTarget("cuda", 90, 32))
print(kernel.asm["cubin"][1:4].decode(), "sm_90" in kernel.asm["ptx"])
"""


def test_the_kernel_compiles_for_sm_90(tmp_path):
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    run = subprocess.run(
        [sys.executable, "-c", AHEAD_OF_TIME], env=environment, capture_output=True, text=True
    )
    assert run.stdout.split() == ["ELF", "True"], run.stderr


def training_steps():
    import semc.torch as st

    alpha = semc.compile(CONSTRAINTS / "ranking.yaml")
    labels, known = torch.eye(4, device="cuda").ravel().repeat(64, 1), torch.ones(64, device="cuda")
    loss, layer = st.SemanticLoss(alpha.with_softmax("rank")), st.ConstraintLayer(alpha)
    spls = [
        st.SemanticProbabilisticLayer(alpha, 16, form).cuda().requires_grad_(False)
        for form in ("mixture", "edges")
    ]
    return [
        lambda z: loss(z, {"rank[0,0]": known}),
        lambda z: layer(z, labels),
        lambda z: layer.marginals(z).square().sum(),
        *(lambda z, spl=spl: spl(z, labels) for spl in spls),
        st.EntropyLoss(alpha),  # the one step that goes through the host
    ]


def gradient(step, z):
    return torch.autograd.grad(step(z), z)[0]


@needs_gpu
@pytest.mark.parametrize("index", range(5))
def test_training_never_waits_for_the_host_and_replays_in_a_cuda_graph(index):
    step, z = training_steps()[index], torch.randn(64, 16, device="cuda", requires_grad=True)
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        gradient(step, z)
        torch.cuda.set_sync_debug_mode("error")
        try:
            gradient(step, z)
        finally:
            torch.cuda.set_sync_debug_mode("default")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        captured = gradient(step, z)
    z.data.normal_()
    graph.replay()
    fresh = z.detach().clone().requires_grad_()
    torch.testing.assert_close(captured, gradient(step, fresh))


@needs_gpu
@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
@pytest.mark.parametrize("index", range(6))
def test_torch_compile_gives_the_eager_gradient(index, mode):
    torch.compiler.reset()
    step = training_steps()[index]
    compiled = torch.compile(step, fullgraph=True, mode=mode)
    for _ in range(4):
        z = torch.randn(64, 16, device="cuda", requires_grad=True)
        torch.testing.assert_close(gradient(compiled, z), gradient(step, z))


@needs_gpu
def test_queries_that_go_through_the_host_come_back_on_the_device():
    import semc.torch as st

    alpha, z = semc.compile(CONSTRAINTS / "alpha2.yaml"), torch.randn(5, 3, device="cuda")
    layer = st.ConstraintLayer(alpha)
    for query in (
        st.EntropyLoss(alpha),
        st.FuzzyLoss(alpha),
        st.HierarchyLayer(alpha),
        copy.deepcopy(layer),
        lambda x: layer.sample(2, x, seed=0),
    ):
        assert query(z).is_cuda
        torch.testing.assert_close(query(z).cpu(), query(z.cpu()))
