"""The portable path on the CPU: in torch beside KLay, and as an exported graph in ONNX Runtime."""

from functools import partial

import numpy as np
import onnxruntime

import semc
import semc.onnx
from benchmarks import constraints, peers
from benchmarks.evaluation import jax_step, timed, torch_step
from benchmarks.measure import Setting, Table, milliseconds, ratios
from semc.torch import SemanticLoss, portable

_DECODED_ROWS = 128


def run(setting: Setting) -> list[Table]:
    in_torch = Table(
        "portable", ["Constraint", "Batch", "KLay torch", "KLay JAX", "Portable", "In float32", "Ratio"]
    )
    in_onnx = Table("onnx", ["Constraint", "Nodes", "State", "State, with masks", "All three outputs"])
    rng = np.random.default_rng(setting.seed)
    for source in constraints.for_evaluation(setting):
        alpha = semc.compile(source)
        logits = rng.normal(size=(1024, len(alpha.variables))).astype(np.float32)
        in_onnx.add(source.stem, *_decoding(alpha, logits[:_DECODED_ROWS]))
        if sdd := peers.compile_with("pysdd", source, setting, 120):
            for batch in (128, 1024):
                in_torch.add(source.stem, batch, *_against_klay(alpha, sdd["file"], logits[:batch]))
    in_torch.summary = [ratios("Against KLay's fastest mode", in_torch.column("Ratio"))]
    return [in_torch, in_onnx]


def _against_klay(alpha: semc.Constraint, sdd: str, z: np.ndarray) -> list[float]:
    circuit, expected = peers.klay_circuit(sdd), alpha.loss_and_grad(logits=z.astype(float))
    klay_torch = peers.klay_torch(circuit)
    theirs = [
        timed(torch_step(lambda x: klay_torch(x).sum(), z), expected),
        timed(jax_step(peers.klay_jax(circuit), z), expected),
    ]
    own = []
    for float64 in (True, False):
        with portable(float64):
            own.append(timed(torch_step(SemanticLoss(alpha, "sum"), z), expected))
    return [*theirs, *own, min(theirs) / own[0]]


def _decoding(alpha: semc.Constraint, z: np.ndarray) -> list[float]:
    """The nodes of the graph of the state alone, and milliseconds."""
    alone, whole = semc.onnx.to_model(alpha, outputs=["state"]), semc.onnx.to_model(alpha)
    masked = z.copy()
    masked[:, ::7] = -1e9
    times = []
    for model, logits in ((alone, z), (alone, masked), (whole, z)):
        session = onnxruntime.InferenceSession(model.SerializeToString())
        decode = partial(session.run, ["state"], {"logits": logits})
        np.testing.assert_allclose(
            *(alpha.log_prob(state, logits=logits) for state in (decode()[0], alpha.mode(logits=logits))),
            rtol=1e-5,
        )
        times.append(milliseconds(decode))
    branches = [attribute.g for node in alone.graph.node for attribute in node.attribute]
    return [sum(len(graph.node) for graph in (alone.graph, *branches)), *times]
