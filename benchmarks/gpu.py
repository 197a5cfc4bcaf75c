"""On a GPU: loss and gradient beside KLay's modes, and each loss and layer beside the CPU kernel."""

import math
import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch

import semc
import semc.torch as st
from benchmarks import constraints, peers
from benchmarks.measure import Setting, Table, milliseconds, ratios
from semc.engine.gpu.checked import CheckedKernel

BATCHES = (128, 1024, 16384)
LARGE = ("bn_dqmr_or-50-10-1", "iscas89_s953")  # PySDD does not finish these, so KLay gets d4's circuits
_MOST_KLAY_VALUES = 2.5e9  # edges times rows: KLay keeps several float32 copies of them
_SENTENCES, _TOKENS = 32, 128
_TAGS = ["O", *(f"{edge}-{kind}" for kind in ("PER", "LOC", "ORG", "MISC") for edge in "BI")]

Loss = Callable[[torch.Tensor], torch.Tensor]
Answer = tuple[torch.Tensor, torch.Tensor]


class _Case(NamedTuple):
    name: str
    alpha: semc.Constraint
    file: str  # the peer's circuit
    klay_batches: list[int]


def run(setting: Setting) -> list[Table]:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(setting.folder / "jax"))
    sources = constraints.for_evaluation(setting)[:5]
    sources += [path for stem in LARGE for path in constraints.published(setting) if path.stem == stem]
    with ThreadPoolExecutor() as threads:
        cases = list(threads.map(partial(_case, setting=setting), sources))
    tables = [_layers(cases), _against_klay(cases)]
    assert not CheckedKernel.is_retired, "the kernel failed its check, so these are not its times"
    return tables


def _case(source: Path, setting: Setting) -> _Case:
    compiled = peers.compile_with("d4" if source.stem in LARGE else "pysdd", source, setting, 120)
    assert compiled, f"the peer did not compile {source}"
    edges = sum(map(len, peers.klay_circuit(compiled["file"])._get_indices()[0]))
    batches = [batch for batch in BATCHES if edges * batch <= _MOST_KLAY_VALUES]
    return _Case(source.stem, semc.compile(source), compiled["file"], batches)


def _against_klay(cases: list[_Case]) -> Table:
    # KLay takes about a minute to compile for each shape, so its caches are filled in parallel first.
    shapes = [(case.file, len(case.alpha.variables), batch) for case in cases for batch in case.klay_batches]
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        can_capture = any(list(pool.map(_warm_up, shapes[::-1])))

    klay_modes = ["KLay eager", "KLay compiled", "KLay graph", "KLay JAX"]
    table = Table("gpu", ["Constraint", "Batch", *klay_modes, "CPU", "Eager", "Graph", "Portable", "Ratio"])
    eager_ratios = []
    for case in cases:
        circuit, loss = peers.klay_circuit(case.file), st.SemanticLoss(case.alpha, "none")
        for batch in BATCHES:
            z = _logits(batch, len(case.alpha.variables))
            expected, (host, eager, graph) = _own_times(loss, loss, z)
            theirs = (
                _klay_times(circuit, z, expected, can_capture) if batch in case.klay_batches else [None] * 4
            )
            best = min(filter(None, theirs), default=None)
            with st.portable():
                without_kernel = _time(loss, z, expected, graphed=True)
            table.add(
                case.name,
                batch,
                *theirs,
                host,
                eager,
                graph,
                without_kernel,
                best and best / min(eager, graph),
            )
            eager_ratios += [best / eager] if best else []
    table.summary = [
        ratios(f"On an {torch.cuda.get_device_name()}, fastest against fastest", table.column("Ratio")),
        ratios("semc eager against KLay's fastest mode", eager_ratios),
    ]
    return table


def _layers(cases: list[_Case]) -> Table:
    table = Table("gpu-layers", ["Constraint", "Feature", "CPU", "Eager", "Graph"])
    for case in cases[2:4]:
        z = _logits(1024, len(case.alpha.variables))
        on_cpu, on_gpu = (_features(case.alpha, z.detach().to(device)) for device in ("cpu", "cuda"))
        for name in on_cpu:
            table.add(case.name, name, *_own_times(on_cpu[name], on_gpu[name], z)[1])
    z = _logits(_SENTENCES, _TOKENS * len(_TAGS))
    on_cpu, on_gpu = (_tagging(device) for device in ("cpu", "cuda"))
    for name in on_cpu:
        table.add("tagging", name, *_own_times(on_cpu[name], on_gpu[name], z)[1])
    return table


def _tagging(device: str) -> dict[str, Loss]:
    """Softmaxes, lengths and scores, whose chain rules run outside the kernel."""
    tag = semc.sequence("tag", _TOKENS, _TAGS)
    rules, chain = (
        semc.compile(semc.bio(tag)),
        semc.compile(semc.bio(tag), scores={"step": semc.transitions(tag)}),
    )
    loss, layer = st.SemanticLoss(rules, "none"), st.ConstraintLayer(chain, "none").to(device)
    lengths = _TOKENS - torch.arange(_SENTENCES, device=device)
    labels = torch.zeros(_SENTENCES, _TOKENS, dtype=torch.int64, device=device)
    shape = _SENTENCES, _TOKENS, len(_TAGS)
    return {
        "semantic loss": lambda x: loss(x.reshape(shape), lengths=lengths),
        "layer with transitions": lambda x: layer(x.reshape(shape), labels, lengths=lengths),
    }


def _features(alpha: semc.Constraint, z: torch.Tensor) -> dict[str, Loss]:
    torch.manual_seed(0)
    layer = st.ConstraintLayer(alpha, "none")
    labels = layer(z)
    mixture, edges = (
        st.SemanticProbabilisticLayer(alpha, z.shape[1], form, reduction="none").to(z.device)
        for form in ("mixture", "edges")
    )
    return {
        "semantic loss": st.SemanticLoss(alpha, "none"),
        "marginals": lambda x: layer.marginals(x).square(),
        "prediction": lambda x: layer(x) * x,
        "entropy": st.EntropyLoss(alpha, "none"),
        "fuzzy penalty": st.FuzzyLoss(alpha, reduction="none"),
        "conditioned layer": partial(layer, labels=labels),
        "mixture of 4": partial(mixture, labels=labels),
        "edge weights": partial(edges, labels=labels),
    }


def _own_times(on_cpu: Loss, on_gpu: Loss, z: torch.Tensor) -> tuple[Answer, list[float]]:
    """The CPU kernel's answer; and the times through the host, eagerly, and in a CUDA graph."""

    def through_host(x: torch.Tensor) -> torch.Tensor:
        return on_cpu(x.cpu()).cuda()

    expected = _step(through_host, z)
    modes = (through_host, False), (on_gpu, False), (on_gpu, True)
    return expected, [_time(loss, z, expected, graphed) for loss, graphed in modes]


def _klay_times(circuit: Any, z: torch.Tensor, expected: Answer, can_capture: bool) -> list[float | None]:
    import jax

    in_jax, z_jax = peers.klay_jax(circuit), jax.numpy.asarray(z.numpy(force=True))
    _check([torch.from_dlpack(part) for part in in_jax(z_jax)], expected)
    time_in_jax = milliseconds(lambda: jax.block_until_ready(in_jax(z_jax)), 0.15)
    return [
        _time(peers.klay_torch(circuit, "cuda"), z, expected),
        _time(peers.klay_torch(circuit, "cuda", compiled=True), z, expected),
        _time(_capturable(circuit), z, expected, graphed=True) if can_capture else None,
        time_in_jax,
    ]


def _logits(batch: int, variables: int) -> torch.Tensor:
    return torch.randn(batch, variables, device="cuda", requires_grad=True)


def _step(loss: Loss, z: torch.Tensor) -> Answer:
    torch.compiler.cudagraph_mark_step_begin()
    rows = loss(z)
    return rows.detach(), torch.autograd.grad(rows.sum(), z)[0]


def _check(found: Any, expected: Answer) -> None:
    torch.testing.assert_close(tuple(found), expected, rtol=1e-4, atol=1e-3)


def _warm_up(shape: tuple[str, int, int]) -> bool:
    """Returns whether KLay's eager layers can be captured: a failed capture spoils its process."""
    file, variables, batch = shape
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    circuit, z = peers.klay_circuit(file), _logits(batch, variables)
    with suppress(RuntimeError):  # out of memory beside the others, which only costs time later
        peers.klay_jax(circuit).lower(z.numpy(force=True)).compile()
    with suppress(RuntimeError):
        _step(peers.klay_torch(circuit, "cuda", compiled=True), z)
    with suppress(RuntimeError):
        z = _logits(2, variables)
        return _time(_capturable(circuit), z, _step(_capturable(circuit), z), graphed=True) > 0
    return False


def _capturable(circuit: Any) -> Loss:
    """KLay's eager layers, without the copy from the host that its input encoding makes."""
    layers = circuit.to_torch_module("log", compile=False).cuda().layers
    units = torch.tensor([[-math.inf], [0.0]], device="cuda")

    def loss(z: torch.Tensor) -> torch.Tensor:
        leaves = torch.nn.functional.logsigmoid(torch.stack([z.T, -z.T], dim=1)).flatten(0, 1)
        return -layers(torch.cat([units.expand(2, len(z)), leaves]))[0]

    return loss


def _time(loss: Loss, z: torch.Tensor, expected: Answer, graphed: bool = False) -> float:
    """Forward, backward and the wait for both, by the host's clock."""
    z = z.detach().clone().requires_grad_()
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream if graphed else torch.cuda.current_stream()):
        for _ in range(3):
            _check(_step(loss, z), expected)
    if graphed:
        with torch.cuda.graph(graph, stream=stream):
            captured = _step(loss, z)
        graph.replay()
        _check(captured, expected)
        del captured

    def call() -> None:
        _ = graph.replay() if graphed else _step(loss, z)
        torch.cuda.synchronize()

    time = milliseconds(call, 0.15)
    graph.reset()
    torch.compiler.reset()
    torch.cuda.empty_cache()
    return time
