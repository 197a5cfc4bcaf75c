"""Every query, loss and layer through each interface; and how time and memory grow."""

import json
import os
import subprocess
import sys
import timeit
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
import torch
from llvmlite import binding as llvm

import semc
import semc.jax as sj
import semc.torch as st
from benchmarks import constraints
from benchmarks.evaluation import jax_step, torch_step
from benchmarks.measure import Setting, Table, milliseconds, shown
from semc.api import theory_from
from semc.circuit.certify import certify
from semc.engine.cpu import threads
from semc.learn.heads import make_head
from semc.query.batch import Batch

Calls = dict[str, Callable[[], Any]]


def _hierarchy(setting: Setting, classes: int, second_parents: int = 0) -> semc.Constraint:
    formula = constraints.hierarchy(np.random.default_rng(setting.seed), classes, second_parents)
    return semc.compile(constraints.write_cnf(Path(f"classes{classes}.cnf"), *formula))


def _logits(rows: int, width: int, dtype: type = np.float32) -> np.ndarray:
    return np.random.default_rng(0).normal(size=(rows, width)).astype(dtype)


def numpy_calls(alpha: semc.Constraint, rows: int) -> Calls:
    z = _logits(rows, len(alpha.variables))
    labels = alpha.mode(logits=z)

    def loss(kind: str, source: Any, *options: Any) -> Callable[[], Any]:
        head = make_head(kind, source, *options)
        outputs = z if head.width is None else _logits(rows, head.width)
        return partial(head.loss.with_gradient, Batch(outputs, labels=labels))

    return {
        "loss and gradient": lambda: alpha.loss_and_grad(logits=z),
        "the same in float64": partial(alpha.loss_and_grad, logits=z.astype(float)),
        "loss": lambda: alpha.loss(logits=z),
        "marginals": lambda: alpha.marginals(logits=z),
        "best state": lambda: alpha.mode(logits=z),
        "top 5": lambda: alpha.top_k(5, logits=z),
        "one sample": lambda: alpha.sample(logits=z, seed=0),
        "satisfied": lambda: alpha.satisfied(labels),
        "entropy and gradient": loss("entropy", alpha),
        "fuzzy penalty": loss("fuzzy", alpha.theory),
        "conditioned layer": loss("conditioned", alpha),
        "mixture of 4": loss("spl", alpha, "mixture", 4),
        "edge weights": loss("spl", alpha, "edges", 1),
        "max layer": loss("max", alpha.theory),
    }


def _framework_calls(alpha: semc.Constraint, rows: int) -> tuple[Calls, Calls]:
    z = _logits(rows, len(alpha.variables))
    labels = alpha.mode(logits=z)
    targets, layer = torch.tensor(labels), st.ConstraintLayer(alpha)
    mixture, edges = (st.SemanticProbabilisticLayer(alpha, 32, form) for form in ("mixture", "edges"))
    in_torch = {
        "loss and gradient": torch_step(st.SemanticLoss(alpha), z),
        "the same in float64": torch_step(st.SemanticLoss(alpha), z.astype(float)),
        "marginals": partial(layer.marginals, torch.tensor(z)),
        "best state": partial(layer, torch.tensor(z)),
        "entropy and gradient": torch_step(st.EntropyLoss(alpha), z),
        "fuzzy penalty": torch_step(st.FuzzyLoss(alpha), z),
        "conditioned layer": torch_step(partial(layer, labels=targets), z),
        "mixture of 4": torch_step(partial(mixture, labels=targets), _logits(rows, 32)),
        "edge weights": torch_step(partial(edges, labels=targets), _logits(rows, 32)),
        "max layer": torch_step(partial(st.HierarchyLayer(alpha), labels=targets), z),
    }

    def step(loss: Callable[..., Any], *rest: Any, x: np.ndarray = z) -> Callable[[], Any]:
        return jax_step(jax.jit(jax.value_and_grad(lambda at: loss(alpha, at, *rest).mean())), x)

    in_jax = {
        "loss and gradient": step(sj.semantic_loss),
        "marginals": jax_step(jax.jit(partial(sj.marginals, alpha)), z),
        "best state": jax_step(jax.jit(partial(sj.mode, alpha)), z),
        "entropy and gradient": step(sj.entropy),
        "fuzzy penalty": step(sj.fuzzy_loss),
        "conditioned layer": step(sj.conditioned_loss, labels),
        "mixture of 4": step(sj.spl_loss, labels, x=_logits(rows, sj.spl_width(alpha))),
        "edge weights": step(sj.spl_loss, labels, "edges", x=_logits(rows, sj.spl_width(alpha, "edges"))),
        "max layer": step(sj.hierarchy_loss, labels),
    }
    return in_torch, in_jax  # type: ignore[return-value]


def _peak_mebibytes(call: Callable[[], Any]) -> float:
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def run(setting: Setting) -> list[Table]:
    small, large = _hierarchy(setting, 40, 12), _hierarchy(setting, 500, 40)
    columns = {f"Small, {rows:,}": numpy_calls(small, rows) for rows in (1, 1024, 65_536)}
    columns["Small, torch"], columns["Small, JAX"] = _framework_calls(small, 1024)
    columns["Large"] = numpy_calls(large, 1024)
    columns["Large, torch"], columns["Large, JAX"] = _framework_calls(large, 1024)
    table = Table("features", ["Feature", *columns, "Large, MiB"])
    for name, call in columns["Large"].items():
        times = [milliseconds(calls[name], 0.1) if name in calls else None for calls in columns.values()]
        table.add(name, *times, _peak_mebibytes(call))
    table.summary = [
        f"Small is {small.circuit.edges:,} edges on 40 classes, and large {large.circuit.edges:,} on 500."
    ]
    return [table, _growth(setting), _kernel(setting)]


def _growth(setting: Setting) -> Table:
    def calls(classes: int, rows: int) -> Calls:
        alpha, source = _hierarchy(setting, classes), Path(f"classes{classes}.cnf")
        alpha.save(source.with_suffix(".semc"))
        per_constraint: Calls = {
            "read": partial(theory_from, source),
            "compile": partial(semc.compile, source, cache=False),
            "certify": partial(certify, alpha.circuit),
            "load and lower": lambda: semc.load(source.with_suffix(".semc")).distribution.engine().program(),
        }
        return numpy_calls(alpha, rows) | (per_constraint if rows == 512 else {})

    base, grown = calls(200, 512), [calls(200, 5120), calls(2000, 512)]
    table = Table(
        "growth", ["Feature", "ms", "Time, rows", "Memory, rows", "Time, classes", "Memory, classes"]
    )
    for name, call in base.items():
        for larger in grown:  # so that both sizes run compiled loops
            milliseconds(larger.get(name, call), 0.2)
        costs, factors = (milliseconds(call), _peak_mebibytes(call)), []
        for larger in grown:
            found = (milliseconds(larger[name]), _peak_mebibytes(larger[name])) if name in larger else None
            factors += np.divide(found, costs).tolist() if found else [None, None]
        table.add(name, costs[0], *factors)
    return table


_ONE_THREAD = """
import json, sys, numpy as np, semc
from benchmarks.measure import milliseconds
alpha = semc.load(sys.argv[1])
z = np.random.default_rng(0).normal(size=(int(sys.argv[2]), len(alpha.variables))).astype(np.float32)
print(json.dumps(milliseconds(lambda: alpha.loss_and_grad(logits=z))))
"""


def _kernel(setting: Setting) -> Table:
    """Threads, instruction sets, and the time for each multiply-add of the program."""
    has_wider = llvm.get_host_cpu_features().get("avx512f", False)
    columns = ["Batch", "Terms", "1 thread", "2 threads", "Gain", *["1 thread, AVX2"] * has_wider]
    table = Table("kernel", ["Constraint", *columns, "ns per term and row"])
    usual = threads.count
    sources = [(path, 16_384) for path in constraints.for_evaluation(setting)]
    for source, rows in sources + [
        (path, 128) for path in constraints.published(setting) if path.stem == "go_eisen"
    ]:
        alpha, times = semc.compile(source), []
        z, terms = _logits(rows, len(alpha.variables)), len(alpha.distribution.engine().program().operands)
        for count in (1, 2):
            semc.set_num_threads(count)
            times.append(milliseconds(partial(alpha.loss_and_grad, logits=z)))
        on_avx2 = [_on_avx2(alpha, rows)] if has_wider else []
        table.add(
            source.stem, rows, terms, *times, times[0] / times[1], *on_avx2, 1e6 * times[0] / terms / rows
        )
    semc.set_num_threads(usual)
    limit = (_multiplying(2048) - _multiplying(32)) / (2048 - 32)
    table.summary = [
        f"In the first-level cache, loading two float32 values and storing one takes {shown(limit)} ns."
    ]
    return table


def _on_avx2(alpha: semc.Constraint, rows: int) -> float:
    alpha.save("a.semc")
    environment = os.environ | {"NUMBA_CPU_NAME": "haswell", "SEMC_NUM_THREADS": "1"}
    return json.loads(
        subprocess.check_output([sys.executable, "-c", _ONE_THREAD, "a.semc", str(rows)], env=environment)
    )


def _multiplying(length: int) -> float:
    """Nanoseconds."""
    call = partial(np.multiply, *np.ones((3, length), np.float32))
    return min(timeit.repeat(call, number=10_000, repeat=9)) * 1e5
