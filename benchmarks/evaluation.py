"""Loss and gradient on the CPU, through each interface, beside KLay and PySDD."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import torch

import semc
import semc.jax
from benchmarks import constraints, peers
from benchmarks.measure import Setting, Table, milliseconds, ratios
from semc.torch import SemanticLoss

Step = Callable[[], tuple[Any, Any]]

_KLAY_MODES = "KLay torch", "KLay compiled", "KLay JAX"


def torch_step(loss: Callable[[torch.Tensor], torch.Tensor], z: np.ndarray) -> Step:
    """Forward and backward of a loss that is summed over the rows."""
    logits = torch.tensor(z, requires_grad=True)

    def step() -> tuple[Any, Any]:
        total = loss(logits)
        return total, torch.autograd.grad(total, logits)[0]

    return step


def jax_step(value_and_grad: Callable[[Any], Any], z: np.ndarray) -> Step:
    logits = jax.numpy.asarray(z)
    return lambda: jax.block_until_ready(value_and_grad(logits))


def timed(step: Step, expected: tuple[np.ndarray, np.ndarray]) -> float:
    """Milliseconds, once the answer is seen to agree."""
    loss, gradient = (
        part.numpy(force=True) if isinstance(part, torch.Tensor) else np.asarray(part) for part in step()
    )
    np.testing.assert_allclose(loss.sum(), expected[0].sum(), rtol=1e-4)
    np.testing.assert_allclose(gradient.reshape(expected[1].shape), expected[1], atol=1e-3)
    return milliseconds(step)


def run(setting: Setting) -> list[Table]:
    interfaces = ["NumPy", "torch", "JAX"]
    batches = Table(
        "klay",
        ["Constraint", "Batch", *_KLAY_MODES, *interfaces, *(f"{i} ratio" for i in interfaces)],
    )
    single = Table("one-row", ["Constraint", "KLay torch", "KLay JAX", "PySDD", "NumPy", "Ratio"])
    for source in constraints.for_evaluation(setting):
        if sdd := peers.compile_with("pysdd", source, setting, 120):
            _measure(
                source.stem,
                semc.compile(source),
                sdd["file"],
                np.random.default_rng(setting.seed),
                batches,
                single,
            )
    batches.summary = [
        ratios(f"{name} against KLay's fastest mode", batches.column(f"{name} ratio")) for name in interfaces
    ]
    single.summary = [ratios("Against the fastest peer", single.column("Ratio"))]
    return [batches, single, _exactly_one(setting)]


def _measure(
    name: str, alpha: semc.Constraint, sdd: str, rng: np.random.Generator, batches: Table, single: Table
) -> None:
    circuit = peers.klay_circuit(sdd)
    klay_torch, klay_jax, pysdd = peers.klay_torch(circuit), peers.klay_jax(circuit), peers.pysdd_loss(sdd)
    torch.compiler.reset()  # past a few recompiles, torch would quietly run it eagerly
    compiled = peers.klay_torch(circuit, compiled=True)
    in_torch = SemanticLoss(alpha, "sum")
    in_jax = jax.jit(jax.value_and_grad(lambda z: semc.jax.semantic_loss(alpha, z).sum()))

    def measure_batch(z: np.ndarray) -> None:
        expected = alpha.loss_and_grad(logits=z.astype(float))
        modes = [klay_torch] if len(z) == 1 else [klay_torch, compiled]
        klay = [timed(torch_step(lambda x, mode=mode: mode(x).sum(), z), expected) for mode in modes]
        klay.append(timed(jax_step(klay_jax, z), expected))
        own = [timed(lambda: alpha.loss_and_grad(logits=z), expected)]
        if len(z) == 1:
            theirs = [*klay, timed(lambda: pysdd(z[0]), expected)]
            single.add(name, *theirs, *own, min(theirs) / own[0])
        else:
            own += [timed(torch_step(in_torch, z), expected), timed(jax_step(in_jax, z), expected)]
            batches.add(name, len(z), *klay, *own, *(min(klay) / time for time in own))

    for batch in (1, 128, 1024):
        measure_batch(rng.normal(size=(batch, len(alpha.variables))).astype(np.float32))


def _exactly_one(setting: Setting) -> Table:
    def by_hand(z: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.softplus(z).sum() - z.logsumexp(dim=1).sum()

    table = Table("exactly-one", ["Classes", "Closed form in torch", "semc in torch", "Ratio"])
    for classes in (10, 100, 1000):
        alpha = semc.compile(semc.exactly_one(semc.array("x", classes)))
        z = np.random.default_rng(setting.seed).normal(size=(1024, classes)).astype(np.float32)
        times = [
            timed(torch_step(loss, z), alpha.loss_and_grad(logits=z))
            for loss in (by_hand, SemanticLoss(alpha, "sum"))
        ]
        table.add(classes, *times, times[0] / times[1])
    return table
