"""The peers, each used as its own documentation recommends."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.constraints import write_cnf
from benchmarks.measure import Setting
from semc.api import theory_from
from semc.options import Options


def compile_with(peer: str, source: Path, setting: Setting, timeout: float) -> dict[str, Any] | None:
    """From a cleaned file, with the seconds of its whole process. None if it does not finish."""
    theory = theory_from(source, options=Options(ignore_header=".cnf" in source.suffixes))
    clauses = [
        sorted(set(clause)) for clause in theory.clauses if not any(-literal in clause for literal in clause)
    ]
    clean = write_cnf(setting.folder / f"{source.stem}.clean.cnf", len(theory.signature.outputs), clauses)
    python = os.environ.get("D4_PYTHON", sys.executable) if peer == "d4" else sys.executable
    command = [python, "-P", str(Path(__file__).with_name("compilers.py")), peer, str(clean)]
    started = time.time()
    try:
        run = subprocess.run(command, capture_output=True, text=True, timeout=timeout, check=True)
    except subprocess.TimeoutExpired:
        return None
    except subprocess.CalledProcessError as error:
        if error.returncode > 0:  # as for a peer that is not installed, which must not pass for a slow one
            raise RuntimeError(error.stderr) from None
        return None
    found = json.loads(run.stderr.splitlines()[-1])
    return found | {"seconds": found["done"] - started}


def klay_circuit(file: str) -> Any:
    """From what PySDD or d4 wrote."""
    import klay

    circuit = klay.Circuit()
    circuit.set_root((circuit.add_sdd_from_file if file.endswith(".sdd") else circuit.add_d4_from_file)(file))
    return circuit


def klay_torch(circuit: Any, device: str = "cpu", compiled: bool = False) -> Callable[[Any], Any]:
    """Per-row losses from logits, in the log semiring."""
    from torch.nn.functional import logsigmoid

    module = circuit.to_torch_module("log", compile=compiled).to(device)
    return lambda z: -module(logsigmoid(z), logsigmoid(-z))[:, 0]


def klay_jax(circuit: Any) -> Callable[[Any], Any]:
    import jax

    function = circuit.to_jax_function("log")
    loss = jax.value_and_grad(lambda z: -function(jax.nn.log_sigmoid(z), jax.nn.log_sigmoid(-z))[0])
    return jax.jit(jax.vmap(loss))


def pysdd_loss(sdd: str) -> Callable[[np.ndarray], tuple[float, np.ndarray]]:
    """The loss of one row of logits and its gradient, from PySDD's own WMC with derivatives."""
    from pysdd.sdd import SddManager, Vtree

    manager = SddManager.from_vtree(Vtree.from_file(bytes(Path(sdd).with_suffix(".vtree"))))
    counter = manager.read_sdd_file(sdd.encode()).wmc(log_mode=False)

    def loss_and_grad(z: np.ndarray) -> tuple[float, np.ndarray]:
        p = 1 / (1 + np.exp(-z.astype(float)))
        counter.set_literal_weights_from_array(np.concatenate([1 - p[::-1], p]))
        wmc = counter.propagate()
        return -np.log(wmc), p - [counter.literal_pr(variable) for variable in range(1, len(p) + 1)]

    loss_and_grad.manager = manager  # type: ignore[attr-defined]  # the counter does not keep it alive
    return loss_and_grad
