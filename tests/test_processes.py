"""Compiling and querying where the system is unusual: limits, launchers, full disks and no home."""

import errno
import os
import resource
import sys
import textwrap
import time

import numpy as np
import psutil
import pytest
from commands import cnf_text, random_cnf, run, run_json
from enumeration import CONSTRAINTS

import semc
from semc import caches
from semc.build import memory, worker

ALPHA = CONSTRAINTS / "alpha.cnf"
GIB = 2**30


@pytest.fixture(autouse=True)
def fresh_workers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    worker.stop_workers()
    yield
    worker.stop_workers()


@pytest.fixture
def at_start_up(tmp_path, monkeypatch):
    """Have each new worker run some code while Python starts."""

    def install(code):
        (tmp_path / "site").mkdir()
        (tmp_path / "site" / "sitecustomize.py").write_text(textwrap.dedent(code))
        monkeypatch.syspath_prepend(tmp_path / "site")

    return install


def test_python_may_print_while_it_starts(at_start_up):
    at_start_up("""
        import os, sys
        print("Welcome to the cluster", flush=True)
        print("a warning", file=sys.stderr)
        os.write(1, b"\\x80\\x05 no end of line")
        print("still in the buffer", end="")
    """)
    assert semc.compile(ALPHA, cache=False, timeout=60).model_count == 3


def test_a_worker_that_cannot_start_says_why(at_start_up):
    at_start_up("import os; print('no licence', flush=True); os._exit(9)")
    assert "(status 9) in stage starting: no licence" in run("compile", ALPHA, "--no-cache", status=3).stderr


@pytest.mark.parametrize(
    "refusal",
    [
        """
        import threading
        def as_on_windows(size=0, accept=threading.stack_size):
            if size >= 2**28:
                raise ValueError(f"size not valid: {size} bytes")
            return accept(size)
        threading.stack_size = as_on_windows
        """,
        """
        import psutil, resource, threading
        def with_little_room(size=0, accept=threading.stack_size):
            _, hard = resource.getrlimit(resource.RLIMIT_AS)
            soft = psutil.Process().memory_info().vms + 2**27 if size else hard
            resource.setrlimit(resource.RLIMIT_AS, (soft, hard))
            return accept(size)
        threading.stack_size = with_little_room
        """,
    ],
    ids=["windows", "address space"],
)
def test_shannon_takes_over_when_pysdd_cannot_get_its_stack(at_start_up, write, refusal):
    at_start_up(refusal)
    source = write("wide.cnf", cnf_text(3800, [[-1, 2], [-2, 3]]))
    for _ in range(2):
        (made,) = run_json("compile", source, "--cache-dir", "cache")["artifacts"]
        assert (made["backend"], made["cached"]) == ("shannon", False) and "stack" in made["reason"]
    assert semc.load("artifacts/wide.semc").model_count == 4 * 2**3797
    assert "needs a stack of 257 MiB" in run("compile", source, "--backend", "sdd", status=3).stderr


def test_any_failure_under_a_limit_on_address_space_names_the_limit(write, tmp_path, monkeypatch):
    write("cramped.py", "def job(report): raise OSError('failed to map segment')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(worker, "address_space_limit", lambda: GIB)
    with pytest.raises(semc.LimitError, match=r"1,024 MiB on address space .* failed to map segment"):
        worker.run_in_child("cramped", "job", (), "a.cnf", worker.Budget())


@pytest.mark.parametrize("limit", [None, GIB])
def test_running_out_of_address_space_after_pysdd_tries_again_without_it(at_start_up, monkeypatch, limit):
    at_start_up("""
        import sys, semc.circuit.smooth as passes
        def cramped(circuit, smooth=passes.smooth):
            if "pysdd" in sys.modules:
                raise MemoryError
            return smooth(circuit)
        passes.smooth = cramped
    """)
    for module in ("worker", "request"):
        monkeypatch.setattr(f"semc.build.{module}.address_space_limit", lambda: limit)
    result = run("compile", ALPHA, "--backend", "best", "--no-cache", status=0 if limit else 3)
    assert ("too little address space" if limit else "alpha.cnf: out of memory") in result.output


@pytest.mark.parametrize("room", [0, 100, 3000], ids=["no folder", "our file", "PySDD's file"])
def test_no_room_for_temporary_files_is_exit_2(at_start_up, write, room):
    at_start_up(f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))")
    source = write("a.cnf", cnf_text(20, random_cnf(np.random.default_rng(0), 20, 30)))
    failed = run("compile", source, "--backend", "sdd", "--no-cache", status=2)
    assert "cannot write a temporary file" in failed.stderr and not os.path.exists("artifacts/a.semc")


def full_disk(*arguments):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_a_full_cache_only_costs_time(monkeypatch):
    monkeypatch.setattr(os, "fsync", full_disk)
    assert semc.compile(ALPHA, cache="cache").model_count == 3
    assert not [name for _, _, names in os.walk("cache") for name in names]


def test_a_user_with_no_home_has_no_cache(monkeypatch):
    def no_entry(user):
        raise KeyError(user)

    for name in ("HOME", "XDG_CACHE_HOME", "SEMC_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", no_entry)
    assert caches.cache_home() is None


DOCKER_1 = "4:memory:/docker/abc", "/docker/abc {}/memory ro - cgroup cgroup rw,memory"
DOCKER_2 = "0::/", "/ {} ro shared:4 - cgroup2 cgroup rw"
SLURM_1 = "5:cpu:/other\n4:blkio,memory:/slurm/job/step\n0::/", "/ {}/memory rw - cgroup cgroup rw,memory"
SLURM_2 = "0::/slurm/job/step", "/ {} rw - cgroup2 cgroup2 rw"


@pytest.fixture
def large_machine(monkeypatch, tmp_path):
    total = psutil.virtual_memory()._replace(total=512 * GIB)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: total)
    monkeypatch.setattr(memory, "_PROC", tmp_path)
    monkeypatch.setattr(resource, "getrlimit", lambda kind: (resource.RLIM_INFINITY,) * 2)
    monkeypatch.setattr(os, "environ", {})
    assert memory.default_budget() == 8 * GIB


@pytest.mark.parametrize(
    ("system", "files"),
    [
        (DOCKER_1, {"memory/memory.limit_in_bytes": 4 * GIB}),
        (DOCKER_2, {"memory.max": 4 * GIB, "memory.high": "max"}),
        (DOCKER_2, {"memory.max": 6 * GIB, "memory.high": 4 * GIB}),
        (
            SLURM_1,
            {
                "memory/slurm/job/step/memory.limit_in_bytes": 2**63 - 4096,
                "memory/slurm/job/memory.limit_in_bytes": 4 * GIB,
                "memory/other/memory.limit_in_bytes": GIB,
            },
        ),
        (SLURM_2, {"slurm/job/step/memory.max": "max", "slurm/job/memory.max": 4 * GIB}),
    ],
)
def test_the_default_budget_follows_the_cgroup(large_machine, tmp_path, write, system, files):
    membership, mount = system
    (tmp_path / "cgroup").write_text(membership + "\n")
    (tmp_path / "mountinfo").write_text(
        f"20 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 20 0:26 {mount.format(tmp_path / 'fs')}\n"
    )
    for name, limit in files.items():
        write(f"fs/{name}", str(limit))
    assert memory.default_budget() == 3 * GIB


def test_the_default_budget_follows_slurm_and_resource_limits(large_machine, monkeypatch):
    os.environ.update(SLURM_MEM_PER_NODE="0", SLURM_MEM_PER_CPU="2048", SLURM_CPUS_ON_NODE="4")
    assert memory.default_budget() == 6 * GIB
    os.environ.update(SLURM_MEM_PER_NODE="4096")
    assert memory.default_budget() == 3 * GIB
    limits = {resource.RLIMIT_AS: GIB}
    monkeypatch.setattr(resource, "getrlimit", lambda kind: (limits.get(kind, resource.RLIM_INFINITY),) * 2)
    assert memory.default_budget() == 3 * GIB // 4


def test_behind_a_launcher_the_real_worker_is_measured_and_killed(write, tmp_path, monkeypatch):
    launcher = write("python", f'#!/bin/sh / "{sys.executable}" "$@" / exit $?')
    launcher.chmod(0o755)
    # One call that holds the interpreter, as PySDD does, so that the worker cannot notice its parent go.
    steps = "report('pid', os.getpid()); kept = b'x' * 2**27; sum(range(10**10))"
    write("hog.py", f"import os / def job(report): {steps}")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "executable", str(launcher))
    real = []
    with pytest.raises(semc.LimitError, match="memory limit"):
        budget = worker.Budget(seconds=30, memory=2**27)
        worker.run_in_child("hog", "job", (), "hog", budget, lambda _, pid: real.append(psutil.Process(pid)))

    def has_ended():
        try:
            return real[0].status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    deadline = time.monotonic() + 20
    while not has_ended():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_worker_never_imports_numpy_in_two_threads_at_once(at_start_up):
    """The thread that unpickles a job's arrays would deadlock with one that is still starting."""
    at_start_up("""
        import os, sys, threading, time

        def watch(event, arguments):
            if event == "import" and arguments[0] == "semc.jit":
                time.sleep(0.3)
            if event == "import" and arguments[0] == "numpy":
                if threading.current_thread() is not threading.main_thread():
                    os._exit(9)

        sys.addaudithook(watch)
    """)
    a, b = semc.variables("a b")
    assert semc.compile(a | b).model_count == 3
