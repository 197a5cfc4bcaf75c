import copy
import pickle
import socket

import numpy as np
import pytest
from enumeration import CONSTRAINTS

import semc

torch = pytest.importorskip("torch")
from torch.testing import assert_close  # noqa: E402

from semc.torch import (  # noqa: E402
    ConstraintLayer,
    EntropyLoss,
    FuzzyLoss,
    HierarchyLayer,
    SemanticLoss,
    SemanticProbabilisticLayer,
)

MODULES = {
    "semantic": SemanticLoss,
    "entropy": EntropyLoss,
    "fuzzy": FuzzyLoss,
    "layer": ConstraintLayer,
    "mixture": lambda alpha, **options: SemanticProbabilisticLayer(alpha, 3, components=2, **options),
    "edges": lambda alpha, **options: SemanticProbabilisticLayer(alpha, 3, "edges", **options),
    "max": HierarchyLayer,
}
every_module = pytest.mark.parametrize("name", MODULES)


@pytest.fixture(scope="module")
def alpha():
    return semc.compile(CONSTRAINTS / "alpha2.yaml")


def logits(*shape, dtype=torch.float64):
    generator = torch.Generator().manual_seed(0)
    return torch.randn(*shape, 3, generator=generator, dtype=dtype).requires_grad_()


def as_loss(module):
    """A function of the logits alone."""
    if isinstance(module, SemanticLoss | EntropyLoss | FuzzyLoss):
        return module
    return lambda z: module(z, torch.tensor([1, -1, 0]).expand(z.shape))


def gradient(function, z):
    return torch.autograd.grad(function(z).sum(), z)[0]


@every_module
def test_modules_reduce_like_built_in_losses_and_pass_gradcheck(alpha, name):
    module, z = MODULES[name](alpha, reduction="none").double(), logits(2, 4)
    rows = as_loss(module)(z)
    assert (
        rows.shape == (2, 4)
        and as_loss(module)(z[0, 0]).shape == ()
        and as_loss(module)(z[:0]).shape == (0, 4)
    )
    for reduction, expected in (("none", rows), ("sum", rows.sum()), ("mean", rows.mean())):
        module.reduction = reduction
        assert_close(as_loss(module)(z), expected)
        assert torch.autograd.gradcheck(as_loss(module), z, check_batched_grad=True)
        with torch.no_grad():
            assert_close(as_loss(module)(z), expected)


@every_module
def test_func_grad_and_vmap_match_autograd(alpha, name):
    loss, z = as_loss(MODULES[name](alpha, reduction="sum").double()), logits(5)
    assert_close(torch.func.grad(loss)(z), gradient(loss, z))
    assert_close(torch.func.vmap(torch.func.grad(loss))(z), gradient(loss, z))
    assert_close(torch.func.vmap(loss, in_dims=1)(z.T).sum(), loss(z))


@every_module
def test_compile_needs_no_graph_break(alpha, name):
    torch.compiler.reset()
    module, z = MODULES[name](alpha), logits(5, dtype=torch.float32)
    backend = "inductor" if name == "semantic" else "aot_eager"
    compiled = torch.compile(as_loss(module), fullgraph=True, backend=backend)
    assert_close(gradient(compiled, z), gradient(as_loss(module), z))


def test_compile_handles_evidence_marginals_and_prediction(alpha):
    layer, z, known = ConstraintLayer(alpha), logits(4), torch.tensor([0, 1, -1, 1])

    def step(x):
        return layer.marginals(x, {"nesy": known, "ml": 1}).square() + layer(x)

    compiled = torch.compile(step, fullgraph=True, backend="aot_eager")
    assert_close(compiled(z), step(z))
    assert_close(gradient(compiled, z), gradient(step, z))


@every_module
def test_copies_pickles_and_state_dicts_give_the_same_loss(alpha, name):
    module, z = MODULES[name](alpha), logits(5, dtype=torch.float32)
    expected, restored = as_loss(module)(z), MODULES[name](alpha)
    restored.load_state_dict(module.state_dict())
    for twin in (copy.deepcopy(module), pickle.loads(pickle.dumps(module)), restored):
        assert_close(as_loss(twin)(z), expected)


@every_module
def test_autocast_gives_a_float32_loss(alpha, name):
    module, network = MODULES[name](alpha), torch.nn.Linear(3, 3)
    with torch.autocast("cpu", torch.bfloat16):
        loss = as_loss(module)(network(logits(5, dtype=torch.float32)))
    loss.backward()
    assert loss.dtype == torch.float32 and network.weight.grad.abs().sum() > 0


def test_the_semantic_loss_has_second_derivatives_and_marginals_have_first(alpha):
    z = logits(4)
    for reduction in ("mean", "none"):
        assert torch.autograd.gradgradcheck(SemanticLoss(alpha, reduction), z)
    assert torch.autograd.gradcheck(ConstraintLayer(alpha).marginals, z)
    by_func = torch.func.jacrev(torch.func.grad(SemanticLoss(alpha)))(z[0])
    assert_close(by_func, torch.autograd.functional.hessian(SemanticLoss(alpha), z[0]))
    with pytest.raises(NotImplementedError, match="second derivative"):
        torch.autograd.gradgradcheck(EntropyLoss(alpha), z)


def test_values_and_predictions_are_those_of_numpy(alpha):
    z, given = logits(6), {"ml": torch.tensor([0, 1] * 3)}
    query, layer = {"logits": z.detach().numpy(), "given": {"ml": [0, 1] * 3}}, ConstraintLayer(alpha)
    assert_close(SemanticLoss(alpha, "none")(z, given).detach().numpy(), alpha.loss(**query))
    assert_close(layer(z, given=given).numpy(), alpha.mode(**query))
    assert_close(layer.top_k(2, z, given)[0].numpy(), alpha.top_k(2, **query).states)
    assert_close(layer.sample(3, z, given, seed=4).numpy(), alpha.sample(3, **query, seed=4))
    assert_close(HierarchyLayer(alpha)(torch.tensor([0.2, 0.5, 0.9])), torch.tensor([0.9, 0.5, 0.9]))


def test_the_mean_is_taken_after_the_logarithm():
    (a,) = semc.variables("a")
    assert SemanticLoss(a)(torch.tensor([[0.9], [0.1]]).logit()).item() == pytest.approx(1.203973, abs=1e-6)


def test_bad_input_names_the_row_or_the_shapes(alpha):
    layer, z = ConstraintLayer(alpha), torch.zeros(2, 3)
    with pytest.raises(semc.InputError, match="row 1: the label breaks"):
        layer(z, torch.tensor([[1, 0, 1], [0, 0, 1]]))
    with pytest.raises(semc.InputError, match=r"\(3, 3\).*\(2, 3\)"):
        layer(z, torch.zeros(3, 3))
    with pytest.raises(semc.InputError, match=r"\(3, 2\).*length 3"):
        SemanticLoss(alpha)(z.T)
    for name in MODULES:
        with pytest.raises(semc.InputError, match=r"row 1: column \d is NaN"):
            as_loss(MODULES[name](alpha))(torch.tensor([[0, 0, 0], [0, np.nan, 0]]))


def test_edge_weights_refuse_another_circuit():
    a, b, c = semc.variables("a b c")
    trained, other = (SemanticProbabilisticLayer(formula, 2, "edges") for formula in (a | b | c, a | b | ~c))
    with pytest.raises(semc.InputError, match="another circuit"):
        other.load_state_dict(trained.state_dict())


class Losses(torch.utils.data.Dataset):
    def __init__(self):
        self.loss = SemanticLoss(CONSTRAINTS / "sudoku.yaml")

    def __len__(self):
        return 4

    def __getitem__(self, index):
        return self.loss(torch.full((2000, 64), float(index)))


def test_forked_data_loader_workers_use_the_engine_after_its_threads_have_run():
    semc.set_num_threads(2)
    data = Losses()
    expected = torch.stack([data[index] for index in range(4)])
    loader = torch.utils.data.DataLoader(data, 2, num_workers=2, multiprocessing_context="fork", timeout=120)
    assert_close(torch.cat(list(loader)), expected)


def layer_gradient(alpha, rank=0, processes=1):
    torch.manual_seed(0)
    layer = SemanticProbabilisticLayer(alpha, 3).double()
    model = torch.nn.parallel.DistributedDataParallel(layer) if processes > 1 else layer
    as_loss(model)(logits(8)[rank::processes]).backward()
    return layer.gate.weight.grad


def distributed_step(rank, alpha, folder):
    torch.distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    torch.save(layer_gradient(alpha, rank, 2), folder / f"{rank}.pt")
    torch.distributed.destroy_process_group()


def test_two_distributed_processes_match_one(alpha, tmp_path, monkeypatch):
    monkeypatch.setenv(
        "GLOO_SOCKET_IFNAME", next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    )
    torch.multiprocessing.spawn(distributed_step, (alpha, tmp_path), nprocs=2)
    for rank in range(2):
        assert_close(torch.load(tmp_path / f"{rank}.pt"), layer_gradient(alpha))
