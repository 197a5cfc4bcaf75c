"""Training steps on a real GPU: no waits for the host, CUDA graphs and `torch.compile`."""

import copy

import pytest
from enumeration import CONSTRAINTS

import semc

torch = pytest.importorskip("torch")
pytest.importorskip("triton")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def training_steps():
    import semc.torch as st

    alpha = semc.compile(CONSTRAINTS / "ranking.yaml")
    labels, known = torch.eye(4, device="cuda").ravel().repeat(64, 1), torch.ones(64, device="cuda")
    loss, layer = st.SemanticLoss(alpha.with_softmax("rank")), st.ConstraintLayer(alpha)
    spls = [
        st.SemanticProbabilisticLayer(alpha, 16, form).cuda().requires_grad_(False)
        for form in ("mixture", "edges")
    ]
    c = semc.array("c", 16)
    lift = st.HierarchyLayer(semc.compile([semc.implies(c[child], c[child // 2]) for child in range(1, 16)]))
    tag = semc.sequence("tag", 4, ["O", "B-X", "I-X", "B-Y"])
    tagging = semc.compile(semc.regular(tag, "(O | B-X I-X* | B-Y)*"), scores={"step": semc.transitions(tag)})
    tagger, lengths = st.ConstraintLayer(tagging).cuda(), 1 + torch.arange(64, device="cuda") % 4
    tags = torch.zeros(64, 4, dtype=torch.int64, device="cuda")
    return [
        lambda z: tagger(z.reshape(64, 4, 4), tags, lengths=lengths),
        lambda z: tagger.marginals(z.reshape(64, 4, 4), lengths=lengths).square().sum(),
        lambda z: loss(z, {"rank[0,0]": known}),
        lambda z: layer(z, labels),
        lambda z: layer.marginals(z).square().sum(),
        *(lambda z, spl=spl: spl(z, labels) for spl in spls),
        st.EntropyLoss(alpha),
        st.FuzzyLoss(alpha),
        lambda z: (layer(z) * z).sum() + sum((spl(z) * z).sum() for spl in spls),
        lambda z: lift(z, torch.zeros_like(z)) + lift(z).sum(),
    ]


def gradient(step, z):
    return torch.autograd.grad(step(z), z)[0]


@pytest.mark.parametrize("index", range(11))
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


@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
@pytest.mark.parametrize("index", range(11))
def test_torch_compile_gives_the_eager_gradient(index, mode):
    torch.compiler.reset()
    step = training_steps()[index]
    compiled = torch.compile(step, fullgraph=True, mode=mode)
    for _ in range(4):
        z = torch.randn(64, 16, device="cuda", requires_grad=True)
        torch.testing.assert_close(gradient(compiled, z), gradient(step, z))


def test_the_kernel_passes_its_first_use_check():
    from semc.engine.gpu.checked import CheckedKernel

    for step in training_steps():
        gradient(step, torch.randn(64, 16, device="cuda", requires_grad=True))
    assert not CheckedKernel.is_retired


def test_jax_stays_on_the_device():
    jax = pytest.importorskip("jax")
    import semc.jax

    if jax.default_backend() != "gpu":
        pytest.skip("JAX has no GPU")
    alpha, z = semc.compile(CONSTRAINTS / "ranking.yaml"), torch.randn(64, 16).numpy()
    z[0, :4], z[1, 4:8] = -1e9, torch.finfo(torch.float32).min
    marginals = jax.jit(lambda own: semc.jax.marginals(alpha, own))
    assert "semc_step" not in str(jax.make_jaxpr(marginals)(z))
    assert abs(marginals(z) - alpha.marginals(logits=z)).max() < 1e-5


def test_results_are_on_the_device_and_equal_the_cpus():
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
