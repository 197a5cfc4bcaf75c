"""Files that run without semc: from `semc export`, `torch.export` and `torch.onnx.export`."""

import json
import subprocess
import sys

import numpy as np
import pytest
from commands import run
from conftest import THOROUGH
from enumeration import CONSTRAINTS
from numpy.testing import assert_allclose

import semc

X = semc.array("x", 3)
TAG = semc.sequence("tag", 6, ["O", "B-X", "I-X"])
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::UserWarning")


def session_of(alpha, **options):
    runtime, to_model = pytest.importorskip("onnxruntime"), pytest.importorskip("semc.onnx").to_model
    model = to_model(alpha, **options)
    pytest.importorskip("onnx").checker.check_model(model, full_check=True)
    return runtime.InferenceSession(model.SerializeToString()), model


def without(modules, code, folder):
    """Run it in a process where importing these fails."""
    prelude = f"import sys\nsys.modules.update(dict.fromkeys({modules!r}))\n"
    done = subprocess.run([sys.executable, "-c", prelude + code], cwd=folder, capture_output=True, text=True)
    assert not done.returncode, done.stderr
    return done.stdout


def test_the_command_needs_only_onnx_and_its_file_only_a_runtime(tmp_path):
    pytest.importorskip("onnxruntime"), pytest.importorskip("onnx")
    alpha = semc.compile(CONSTRAINTS / "alpha.cnf")
    alpha.save(tmp_path / "a.semc")
    export = "from semc.cli import main\nsys.argv = 'semc export a.semc -o a.onnx'.split()\nmain()"
    without(["torch", "jax", "onnxruntime", "onnxscript"], export, tmp_path)
    z = [[0.5, -1, 2], [-1e9, 0, 1]]
    code = f"""
import onnxruntime
session = onnxruntime.InferenceSession("a.onnx")
print([found.tolist() for found in session.run(["loss", "marginals", "state"], {{"logits": {z}}})])
"""
    found = json.loads(without(["semc", "onnx"], code, tmp_path))
    for own, query in zip(found, (alpha.loss, alpha.marginals, alpha.mode), strict=True):
        assert_allclose(own, query(logits=z), atol=1e-6)


def test_the_command_says_what_is_missing_or_does_not_apply(tmp_path, monkeypatch):
    pytest.importorskip("onnx")
    monkeypatch.chdir(tmp_path)
    semc.compile(semc.any(X)).save("a.semc")
    assert "with sequences" in run("export", "a.semc", "-o", "a.onnx", "--input", "mask", status=2).stderr
    assert "are for .onnx" in run("export", "a.semc", "-o", "a.nnf", "--only", "state", status=2).stderr
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert "semc[onnx]" in run("export", "a.semc", "-o", "a.onnx", status=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["a.semc"]


def test_ties_bad_rows_and_any_batch_size():
    alpha = semc.compile(semc.permutation(semc.array("x", 4, 4)))
    session, z = session_of(alpha)[0], np.random.default_rng(0).integers(2, size=(50, 16)).astype(np.float32)
    for rows in (0, 1, 50):
        loss, marginals, state = session.run(None, {"logits": z[:rows]})
        assert_allclose(loss, alpha.loss(logits=z[:rows]), rtol=1e-6)
        assert_allclose((state * z[:rows]).sum(1), (alpha.mode(logits=z[:rows]) * z[:rows]).sum(1))
        assert alpha.satisfied(state).all()
    z[0, 3], z[1, :4] = np.nan, -np.inf
    loss, marginals, state = session.run(None, {"logits": z})
    assert_allclose(loss[:2], [np.nan, np.inf])
    assert np.isnan(marginals[:2]).all() and np.isnan(state[:2]).all() and alpha.satisfied(state[2:]).all()


def test_a_sequence_has_any_length_and_its_graph_does_not_grow_with_it():
    sizes = []
    for declared in (150, 450):
        tag = semc.sequence("tag", declared, ["O", "B-X", "I-X"])
        alpha = semc.compile(semc.bio(tag), scores={"step": semc.transitions(tag)})
        session, model = session_of(alpha, outputs=["state"], float64=False)
        sizes.append(len(model.graph.node))
        for positions in (1, 17, declared):
            z = np.random.default_rng(0).normal(size=(2, positions, 3)).astype(np.float32)
            assert (session.run(None, {"logits": z})[0] == alpha.mode(logits=z)).all()
        with pytest.raises(Exception, match="Expand"):
            session.run(None, {"logits": np.zeros((1, declared + 1, 3), np.float32)})
        assert all(table.data_type != table.DOUBLE for table in model.graph.initializer)
    assert sizes[1] < 1.5 * sizes[0] < 3000


def test_a_split_constraint_is_refused_by_every_exporter_and_runs_everywhere_else(tmp_path, monkeypatch):
    torch, jax, _ = map(pytest.importorskip, ("torch", "jax", "onnxscript"))
    from semc import jax as sj
    from semc import torch as st

    alpha = semc.compile(semc.permutation(semc.array("x", 3, 3)), split=True, whole_work=0, part_edges=30)
    alpha.save(tmp_path / "a.semc")
    assert (
        "exporting needs one circuit"
        in run("export", tmp_path / "a.semc", "-o", tmp_path / "a.onnx", status=2).stderr
    )
    loss, z = st.SemanticLoss(alpha, "none").eval(), torch.linspace(-1, 2, 18).reshape(2, 9).square()
    for export in (torch.export.export, torch.onnx.export):
        with pytest.raises(Exception, match="exporting needs one circuit"):
            export(loss, (z,))
    for platform in ("cpu", "cuda"):
        with sj.portable(), pytest.raises(semc.InputError, match="exporting needs one circuit"):
            jax.export.export(jax.jit(lambda own: sj.mode(alpha, own)), platforms=[platform])(z.numpy())
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    with st.portable():
        found = [
            loss(z),
            torch.compile(loss, fullgraph=True, backend="aot_eager")(z),
            jax.jit(lambda own: sj.semantic_loss(alpha, own))(z.numpy()),
        ]
    assert_allclose(np.array(found), [alpha.loss(logits=z.numpy())] * 3, rtol=1e-6)
    assert "approximate" in repr(loss)


def case(name):
    """A module, what makes its inputs from rows and positions, and how many of their axes are free."""
    torch = pytest.importorskip("torch")
    from semc import torch as st

    class Calling(torch.nn.Module):
        def __init__(self, layer, call):
            super().__init__()
            self.layer, self.call = layer, call

        def forward(self, z, other):
            return self.call(self.layer, z, other)

    def flat(rows, positions):
        return torch.randn(rows, 3).round(decimals=1), torch.eye(1, 3).repeat(rows, 1)

    def sequences(rows, positions):
        return torch.randn(rows, positions, 3), torch.rand(rows, positions) < 0.7

    torch.manual_seed(0)
    alpha, (what, _, call) = (
        semc.compile([semc.implies(X[1], X[0]), semc.implies(X[2], X[0])], variables=[X]),
        name.partition(" "),
    )
    if what == "tags":
        layer = st.ConstraintLayer(semc.compile(semc.bio(TAG), scores={"step": semc.transitions(TAG)}))
        layer.scores["step"].data.normal_()
        return Calling(layer, lambda own, z, mask: getattr(own, call)(z, mask=mask)).eval(), sequences, 2
    kinds = {
        "semantic": st.SemanticLoss,
        "entropy": st.EntropyLoss,
        "fuzzy": st.FuzzyLoss,
        "max": st.HierarchyLayer,
        "layer": st.ConstraintLayer,
    }
    sets = np.tri(3)[[0, 0, 1, 1]] if what == "sets" else None
    layer = (
        kinds[what](alpha) if what in kinds else st.SemanticProbabilisticLayer(alpha, 3, what, 2, sets=sets)
    )
    calls = {
        "": lambda own, z, labels: own(z),
        "loss": lambda own, z, labels: own(z, labels),
        "marginals": lambda own, z, labels: own.marginals(z),
    }
    return Calling(layer, calls[call]).eval(), flat, 1


def free_axes(count):
    from torch.export import Dim

    return (dict(enumerate([Dim("batch"), Dim("positions", max=5)][:count])),) * 2


LAYERS = [
    f"{what} {call}".strip()
    for what in ("layer", "mixture", "edges", "sets")
    for call in ("", "loss", "marginals")
]
EVERY_CASE = ["semantic", "entropy", "fuzzy", "max", "max loss", "tags predict", "tags marginals", *LAYERS]
SIZES = (1, 1), (7, 5)


@pytest.mark.parametrize("name", EVERY_CASE if THOROUGH else ["fuzzy", "max", "tags predict"])
def test_torch_export_has_free_sizes_and_only_torchs_operators(name, monkeypatch):
    monkeypatch.setattr("semc.engine.portable.schedule.MOST_UNROLLED_LEVELS", 4)
    torch, (module, inputs, axes) = pytest.importorskip("torch"), case(name)
    program = torch.export.export(module, inputs(4, 3), dynamic_shapes=free_axes(axes), strict=name == "max")
    assert not any("semc" in str(node.target) for node in program.graph.nodes)
    for arrays in (inputs(*size) for size in SIZES):
        torch.testing.assert_close(program.module()(*arrays), module(*arrays))


@pytest.mark.parametrize("name", EVERY_CASE if THOROUGH else ["layer"])
def test_torch_onnx_export_has_free_sizes(name, monkeypatch):
    monkeypatch.setattr("semc.engine.portable.schedule.MOST_UNROLLED_LEVELS", 4)
    torch, runtime, _ = map(pytest.importorskip, ("torch", "onnxruntime", "onnxscript"))
    module, inputs, axes = case(name)
    program = torch.onnx.export(module, inputs(4, 3), dynamic_shapes=free_axes(axes), verbose=False)
    session = runtime.InferenceSession(program.model_proto.SerializeToString())
    for z, other in (inputs(*size) for size in SIZES):
        if name.split()[0] in ("layer", "semantic", "tags"):
            z[0, ..., 0], z[-1, ..., 2] = torch.finfo(z.dtype).min, -torch.inf
        feed = {own.name: {"z": z, "other": other}[own.name].numpy() for own in session.get_inputs()}
        assert_allclose(session.run(None, feed)[0], module(z, other).detach(), rtol=1e-5, atol=1e-5)


def test_an_exported_loss_trains_in_a_process_without_semc(tmp_path):
    torch, (module, inputs, axes) = pytest.importorskip("torch"), case("semantic")
    torch.export.save(
        torch.export.export(module, inputs(4, 3), dynamic_shapes=free_axes(axes)), tmp_path / "loss.pt2"
    )
    code = """
import torch
z = torch.tensor([[0.0, 0, 0], [-1e9, 2, -1]], requires_grad=True)
torch.export.load("loss.pt2").module()(z, z.detach()).backward()
print(z.grad.tolist())
"""
    z = torch.tensor([[0.0, 0, 0], [-1e9, 2, -1]], requires_grad=True)
    assert_allclose(
        json.loads(without(["semc"], code, tmp_path)), torch.autograd.grad(module(z, z), z)[0], atol=1e-6
    )
