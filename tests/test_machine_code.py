"""Loops as machine code, and the cache that they share with the kernels."""

import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest

import semc
from semc import jit
from semc.engine import queries
from semc.engine.cpu import native
from semc.engine.cpu.kernel import kernel_module
from semc.engine.cpu.machine import Spec
from semc.jit import machine_code
from semc.learn.heads import make_head
from semc.query.batch import Batch


class Pair(NamedTuple):
    flags: np.ndarray
    totals: np.ndarray


def add_rows(matrix, pair, start):
    for row in range(len(matrix)):
        pair.totals[row] = (matrix[row, 0] << 20) + matrix[row, 1] + start
        pair.flags[row] |= matrix[row, 1] < 0
    return len(pair.flags)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SEMC_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(add_rows, "__module__", "semc.jit")
    return tmp_path / "kernels"


def test_a_loop_reads_and_writes_any_layout_and_outlives_a_damaged_cache(cache):
    matrix = np.array([[2**30, 5, 7], [3, -1, 7]], np.int32)
    for _ in range(2):
        pair = Pair(np.zeros(2, bool), np.zeros(4)[::2])
        assert jit.Loop(add_rows).compiled()(matrix[:, :2], pair, np.int32(10)) == 2
        assert pair.totals.tolist() == [2**50 + 15, 3 * 2**20 + 9] and pair.flags.tolist() == [False, True]
        [entry] = cache.iterdir()
        entry.write_bytes(entry.read_bytes()[:-1] + b"?")


def test_cached_loops_run_without_numba():
    code = "import sys, semc.build.rehearsal as r; r.rehearse(print); print('numba' in sys.modules)"
    said = [subprocess.run([sys.executable, "-c", code], capture_output=True, text=True) for _ in range(2)]
    assert said[1].stdout == "False\n", said[1].stderr


def test_pythons_that_lay_objects_out_differently_do_not_share_a_kernel(cache, monkeypatch):
    monkeypatch.setattr(native, "optimised", lambda *arguments, **_: repr(native.OBJECT_LAYOUT).encode())
    loaded = []
    monkeypatch.setattr(native, "address_in", lambda code, name: loaded.append(code) or 1)
    spec = Spec(queries.LOSS, queries.Tier.SINGLE, single=True, lanes=1)
    for layout in (24, 16), (32, 16), (24, 16):
        monkeypatch.setattr(native, "OBJECT_LAYOUT", layout)
        native.native_kernel.__wrapped__.__wrapped__(kernel_module, spec)
        assert loaded[-1] == repr(layout).encode()
    assert len(list(cache.iterdir())) == 2 and machine_code.cached_code("another key") is None


def test_the_loops_of_lowering_and_of_the_layers_agree_in_both_tiers(monkeypatch):
    rng, x = np.random.default_rng(0), semc.array("x", 400)
    rules = [semc.implies(x[child], x[int(rng.integers(child))]) for child in range(1, 400)]
    artifact, found = semc.compile(rules).artifact, []
    batch = Batch(rng.normal(size=(3, 400)).astype(np.float32), labels=np.zeros((3, 400), np.float32))
    for tier in (lambda loop, steps: loop._function, lambda loop, steps: loop.compiled()):
        monkeypatch.setattr(jit.Loop, "__call__", tier)
        heads = [make_head("semantic", semc.Constraint(artifact))]
        heads += [make_head("fuzzy", artifact.theory, "product"), make_head("max", artifact.theory)]
        found.append([head.loss.with_gradient(batch)[1] for head in heads])
    np.testing.assert_allclose(*found, rtol=1e-5, atol=1e-6)
