"""Loss and gradient on a GPU: semc's kernel, KLay's modes, and semc's CPU kernel with its copies."""

import math
import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import numpy as np
import torch

import semc
from benchmarks import constraints, peers
from benchmarks.measure import Setting, Table, milliseconds, ratios
from semc.torch import SemanticLoss

BATCHES = (128, 1024, 16384)
Loss = Callable[[torch.Tensor], torch.Tensor]


def run(setting: Setting) -> list[Table]:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(setting.folder / "jax")
    import jax

    sources = constraints.for_evaluation(setting)[:5]
    with ThreadPoolExecutor() as threads:
        sdds = list(threads.map(lambda source: peers.compile_with("pysdd", source, setting, 120), sources))
    cases = [
        (source, semc.compile(source), sdd["sdd"]) for source, sdd in zip(sources, sdds, strict=True) if sdd
    ]
    # KLay takes about a minute to compile for each shape, so its cache is filled in parallel first.
    shapes = [(sdd, len(alpha.variables), batch) for _, alpha, sdd in cases for batch in BATCHES]
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        can_capture = any(list(pool.map(_warm_up, shapes)))

    klay_modes = ["KLay eager", "KLay compiled", "KLay graph", "KLay JAX"]
    table = Table(
        "gpu", ["Constraint", "Batch", *klay_modes, "semc CPU", "semc eager", "semc graph", "Ratio"]
    )
    for source, alpha, sdd in cases:
        circuit, ours = peers.klay_circuit(sdd), SemanticLoss(alpha, "none")
        for batch in BATCHES:
            torch.compiler.reset()
            z = _logits(batch, len(alpha.variables))
            expected = _step(ours, z)
            in_jax, z_jax = peers.klay_jax(circuit), jax.numpy.asarray(z.numpy(force=True))
            np.testing.assert_allclose(in_jax(z_jax)[1], expected[1].numpy(force=True), atol=1e-3)
            theirs = [
                _time(peers.klay_torch(circuit, "cuda"), z, expected),
                _time(peers.klay_torch(circuit, "cuda", compiled=True), z, expected),
                _time(_capturable(circuit), z, expected, graphed=True) if can_capture else math.inf,
                milliseconds(lambda: jax.block_until_ready(in_jax(z_jax))),  # noqa: B023
            ]
            through_host = _time(lambda x: ours(x.cpu()).cuda(), z, expected)  # noqa: B023
            own = [_time(ours, z, expected), _time(ours, z, expected, graphed=True)]
            table.add(source.stem, batch, *theirs, through_host, *own, min(theirs) / min(own))
            torch.cuda.empty_cache()
    eager = (min(row[2:6]) / row[7] for row in table.rows)  # type: ignore[type-var, operator]
    table.summary = [
        ratios(
            f"On {torch.cuda.get_device_name()}, fastest mode against fastest mode", table.column("Ratio")
        ),
        ratios("semc eager against KLay's fastest mode", eager),
    ]
    return [table]


def _logits(batch: int, variables: int) -> torch.Tensor:
    return torch.randn(batch, variables, device="cuda", requires_grad=True)


def _step(loss: Loss, z: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    rows = loss(z)
    return rows.detach(), torch.autograd.grad(rows.sum(), z)[0]


def _warm_up(case: tuple[str, int, int]) -> bool:
    """Returns whether KLay's eager layers can be captured: a failed capture spoils its process."""
    sdd, variables, batch = case
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    circuit, z = peers.klay_circuit(sdd), _logits(batch, variables)
    with suppress(RuntimeError):  # out of memory beside the others, by when the code is cached
        peers.klay_jax(circuit).lower(z.numpy(force=True)).compile()
    with suppress(RuntimeError):
        _step(peers.klay_torch(circuit, "cuda", compiled=True), z)
    with suppress(RuntimeError):
        return _time(_capturable(circuit), z, _step(_capturable(circuit), z), graphed=True) > 0
    return False


def _capturable(circuit: Any) -> Loss:
    """KLay's eager layers, without the copy from the host that its input encoding makes."""
    layers = circuit.to_torch_module("log", compile=False).cuda().layers
    units = torch.tensor([[-torch.inf], [0.0]], device="cuda")

    def loss(z: torch.Tensor) -> torch.Tensor:
        leaves = torch.nn.functional.logsigmoid(torch.stack([z.T, -z.T], dim=1)).flatten(0, 1)
        return -layers(torch.cat([units.expand(2, len(z)), leaves]))[0]

    return loss


def _time(
    loss: Loss, z: torch.Tensor, expected: tuple[torch.Tensor, torch.Tensor], graphed: bool = False
) -> float:
    z = z.detach().clone().requires_grad_()
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream if graphed else torch.cuda.current_stream()):
        for _ in range(3):
            torch.compiler.cudagraph_mark_step_begin()
            torch.testing.assert_close(_step(loss, z), expected, rtol=1e-4, atol=1e-3)
    if graphed:
        with torch.cuda.graph(graph, stream=stream):
            _step(loss, z)

    def call() -> None:
        torch.compiler.cudagraph_mark_step_begin()
        _ = graph.replay() if graphed else _step(loss, z)
        torch.cuda.synchronize()

    return milliseconds(call, 0.15)
