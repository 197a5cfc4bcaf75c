"""The modules under torch's compiler, exporters and forward mode."""

import io
import pickle

import pytest
from enumeration import CONSTRAINTS
from valued import theory_with

import semc

torch = pytest.importorskip("torch")
from torch.autograd import forward_ad  # noqa: E402
from torch.testing import assert_close  # noqa: E402

from semc.torch import ConstraintLayer, EntropyLoss, FuzzyLoss, HierarchyLayer, SemanticLoss  # noqa: E402

X = semc.array("x", 4)


def logits(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(0), dtype=torch.float64)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize("module", [SemanticLoss, ConstraintLayer, FuzzyLoss, HierarchyLayer])
def test_the_older_onnx_exporter_gets_an_error_and_never_a_constant_graph(module):
    with pytest.raises(RuntimeError, match="cannot be traced"):
        torch.onnx.export(module(semc.implies(X[0], X[1])), (torch.zeros(1, 4),), io.BytesIO(), dynamo=False)


@pytest.mark.parametrize("counts", [[1] * 9, range(9)], ids=["same", "different"])
def test_nine_models_compile_in_turn(counts):
    torch.compiler.reset()
    x, z = semc.array("x", 8), logits(3, 8).requires_grad_()
    for count in counts:
        loss = SemanticLoss(semc.exactly(count, x))
        assert_close(torch.compile(loss, fullgraph=True, backend="aot_eager")(z), loss(z))


def test_names_lengths_and_scores_compile_without_a_break():
    torch.compiler.reset()
    rules = ("bio(tag)", "d == (length(tag) + 1) % 2", "{rule: 'p -> tag[0] != O', cost: 1}")
    more = "derived:\n  - d: 0..1\nscores:\n  step: transitions(tag)"
    layer = ConstraintLayer(theory_with("p; tag[..6]: [O, B-X, I-X]", *rules, more=more)).double()

    def step(z, weights, labels, lengths):
        keywords = {"scores": {"step": weights}, "lengths": lengths}
        loss = layer(z, {"tag": labels}, {"p": 1}, **keywords)
        return loss + layer.marginals(z, **keywords)["d"].square().sum(), layer(z, **keywords)

    compiled = torch.compile(step, fullgraph=True, backend="aot_eager")
    for rows, positions in ((2, 4), (3, 5)):  # the second makes the shapes symbolic
        z = {"tag": logits(rows, positions, 3).requires_grad_(), "p": logits(rows)}
        weights, labels = logits(3, 3).requires_grad_(), torch.tensor([[1, 2, -100, 0, 0][:positions]] * rows)
        found, expected = (f(z, weights, labels, torch.arange(rows) + 2) for f in (compiled, step))
        assert_close(found, expected)
        sources = [z["tag"], weights, layer.scores["p -> tag[0] != O"]]
        assert_close(*(torch.autograd.grad(loss, sources) for loss, _ in (found, expected)))


@pytest.mark.parametrize("module", [SemanticLoss, EntropyLoss, FuzzyLoss])
def test_forward_mode_agrees_with_reverse_mode(module):
    loss, (z, along) = module(semc.exactly_one(X)), logits(2, 3, 4)
    expected = (torch.func.grad(loss)(z) * along).sum()
    assert_close(torch.func.jvp(loss, (z,), (along,))[1], expected)
    with forward_ad.dual_level():
        assert_close(forward_ad.unpack_dual(loss(forward_ad.make_dual(z, along))).tangent, expected)


def test_every_way_to_a_hessian_gives_the_closed_form():
    loss, (z, along) = SemanticLoss(semc.exactly_one(X)), logits(2, 4)
    shares = z.softmax(0)
    expected = torch.diag(z.sigmoid() * (-z).sigmoid() - shares) + shares.outer(shares)
    assert_close(torch.func.hessian(loss)(z), expected)
    assert_close(torch.autograd.functional.hessian(loss, z, vectorize=True), expected)
    assert_close(torch.func.jvp(torch.func.grad(loss), (z,), (along,))[1], expected @ along)
    for product in (torch.autograd.functional.hvp, torch.autograd.functional.vhp):
        assert_close(product(loss, z, along)[1], expected @ along)


def test_forward_mode_never_gives_zero_for_a_derivative_that_is_missing():
    z = logits(4)
    assert torch.func.hessian(EntropyLoss(semc.exactly_one(X)))(z).isnan().all()
    with pytest.raises(NotImplementedError):
        torch.func.jacfwd(torch.func.hessian(SemanticLoss(semc.exactly_one(X))))(z)


def test_the_max_layer_refuses_a_label_that_skips_an_unknown_parent():
    a, b, c = semc.variables("a b c")
    with pytest.raises(semc.InputError, match="row 0: the label has a class without one of its ancestors"):
        HierarchyLayer([semc.implies(a, b), semc.implies(b, c)])(
            torch.zeros(1, 3), torch.tensor([[1, -1, 0]])
        )


def test_a_fuzzy_penalty_of_a_path_tells_paths_apart_and_has_a_budget(monkeypatch):
    alpha = semc.compile(CONSTRAINTS / "grid_paths.yaml")
    path = torch.tensor(alpha.mode(logits=logits(40).numpy()))
    loss = FuzzyLoss(CONSTRAINTS / "grid_paths.yaml", reduction="none")
    assert_close(loss(100 * torch.stack([path, 0 * path]) - 50), torch.tensor([0.0, 1.0]).double())
    monkeypatch.setattr(semc.limits, "DIAGRAM_NODES", semc.limits.DIAGRAM_NODES._replace(most=10))
    with pytest.raises(semc.LimitError):
        FuzzyLoss(CONSTRAINTS / "grid_paths.yaml", "godel")


def test_a_fuzzy_penalty_of_a_deep_formula_pickles():
    first, *others = semc.array("a", 500)
    for other in others:
        first = first | other
    loss, z = FuzzyLoss(first), logits(2, 500) - 7
    stored = pickle.dumps(loss)
    del loss  # so that it is made again from the bytes
    assert_close(pickle.loads(stored)(z), (-z).sigmoid().prod(dim=1).mean())
