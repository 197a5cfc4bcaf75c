"""What a build pipeline relies on: stable bytes, the cache, limits, and artifacts that survive trouble."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
from commands import SEMC, cnf_text, random_cnf, run, run_json, spawn
from conftest import THOROUGH
from enumeration import CONSTRAINTS

import semc
from semc.artifact.header import ARTIFACT

STORED = Path(__file__).parent / "artifacts"
HARD = cnf_text(150, random_cnf(np.random.default_rng(0), 150, 300))
TAXONOMY = 'constraints: /   - hierarchy("tree.csv")'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def outcome(*arguments, **options):
    return run_json("compile", *arguments, "--cache-dir", "cache", **options)["artifacts"][0]


def test_an_artifact_of_format_1_opens_whole():
    alpha = semc.load(STORED / "format1.semc")
    assert alpha.artifact.header.format_version == 1 and alpha.model_count == 14_248
    assert alpha.variables[24] == "end[0]" and alpha.theory.rules
    assert alpha.wmc(
        logits=np.zeros(40), given={"end": np.eye(16)[[0, 15]].sum(axis=0)}
    ) * 2**24 == pytest.approx(184)
    run("export", STORED / "format1.semc", "-o", "a.sdd")


def test_bytes_do_not_depend_on_folder_hash_seed_or_jobs(tmp_path):
    made = []
    for seed, jobs in (("1", 1), ("2", 3)):
        shutil.copytree(CONSTRAINTS, tmp_path / seed / "sources")
        (tmp_path / seed / "sources" / "random.cnf").write_text(
            cnf_text(25, random_cnf(np.random.default_rng(0), 25, 70))
        )
        environment = os.environ | {"PYTHONHASHSEED": seed, "SEMC_NUM_THREADS": seed}
        done = spawn(
            "compile",
            tmp_path / seed / "sources",
            "--no-cache",
            "-j",
            jobs,
            "--backend",
            "best",
            cwd=seed,
            env=environment,
        )
        assert done.returncode == 0, done.stderr
        made.append({path.name: path.read_bytes() for path in (tmp_path / seed / "artifacts").iterdir()})
    assert made[0] == made[1] and len(made[0]) == 11
    semc.compile(CONSTRAINTS / "sudoku.yaml", backend="best").save("library.semc")
    assert Path("library.semc").read_bytes() == made[0]["sudoku.semc"]


def test_the_cache_follows_the_source_its_includes_and_the_options(write):
    source, tree = write("a.yaml", TAXONOMY), write("tree.csv", "child,parent / b,a")
    assert [outcome(source)["cached"] for _ in range(2)] == [False, True]
    assert not outcome(source, "--backend", "shannon")["cached"]
    tree.write_text("child,parent\nb,a\nc,a\n")
    assert not outcome(source)["cached"] and semc.load("artifacts/a.semc").model_count == 5
    tree.write_text("child,parent\nb,a\n")
    assert outcome(source)["cached"] and semc.load("artifacts/a.semc").model_count == 3
    assert not outcome(write("a.yaml", TAXONOMY + " /   - a"))["cached"]


@pytest.mark.parametrize("suffix", ["semc", "json"])
def test_a_damaged_cache_entry_is_rebuilt(suffix):
    outcome(CONSTRAINTS / "alpha.cnf")
    (entry,) = Path("cache").rglob(f"*.{suffix}")
    entry.write_bytes(entry.read_bytes()[:-3])
    assert [outcome(CONSTRAINTS / "alpha.cnf")["cached"] for _ in range(2)] == [False, True]
    assert semc.load("artifacts/alpha.semc").model_count == 3


def test_check_writes_nothing_and_notices_each_kind_of_staleness(write, tmp_path):
    source, tree = write("a.yaml", TAXONOMY), write("tree.csv", "child,parent / b,a")
    run("compile", source, "--check", "--cache-dir", "cache", status=1)
    assert sorted(tmp_path.iterdir()) == [source, tree]
    run("compile", source)
    run("compile", source, "--check")
    assert "options" in run("compile", source, "--check", "--allow-unsat", status=1).stderr
    for changed in (tree, source):
        changed.write_text(changed.read_text() + "\n")
        assert f"{changed.name} has changed" in run("compile", source, "--check", status=1).stderr


def test_one_failure_does_not_stop_the_rest_and_outputs_never_collide(write):
    for name, text in (("a.cnf", "p cnf 1 1 / 5 0"), ("b.cnf", "p cnf 1 0"), ("deep/b.cnf", "p cnf 2 0")):
        write(f"in/{name}", text)
    run("compile", "in", "-j", 2, status=2)
    assert [semc.load(f"artifacts/{name}.semc").model_count for name in ("b", "deep/b")] == [2, 4]
    assert "would both become" in run("compile", "in/b.cnf", "in/deep/b.cnf", "-o", "out", status=2).stderr
    assert not Path("out").exists()


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_the_documented_makefile_rebuilds_only_what_changed(write, monkeypatch):
    manual = (CONSTRAINTS.parent / "docs" / "pipelines.md").read_text()
    Path("Makefile").write_text(manual.split("```make\n")[1].split("```")[0])
    write("constraints/a.yaml", TAXONOMY), write("constraints/b.yaml", "variables: [x] / constraints: [x]")
    tree = write("constraints/tree.csv", "child,parent / b,a")

    def rebuilt():
        output = subprocess.run(
            ["make", f"SEMC={' '.join(SEMC)}"], capture_output=True, text=True, check=True
        ).stdout
        return [name for name in "ab" if f"{name}.yaml" in output]

    assert [rebuilt(), rebuilt()] == [["a", "b"], []]
    tree.write_text("child,parent\nb,a\nc,a\n")
    os.utime(tree, (time.time() + 5,) * 2)
    assert rebuilt() == ["a"] and semc.load("artifacts/a.semc").model_count == 5


@pytest.mark.parametrize("backend", ["sdd", "shannon"])
@pytest.mark.parametrize(
    ("limit", "word"), [(["--timeout", 0.5], "time limit"), (["--max-memory", "45M"], "memory limit")]
)
def test_limits_hold_and_keep_the_previous_artifact(write, backend, limit, word):
    old = write("artifacts/hard.semc", "previous")
    assert word in run("compile", write("hard.cnf", HARD), "--backend", backend, *limit, status=3).stderr
    assert old.read_text() == "previous\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("stuck_in_pysdd", [False, True])
def test_no_child_outlives_an_interrupted_or_killed_compile(write, monkeypatch, number, stuck_in_pysdd):
    if stuck_in_pysdd:
        monkeypatch.setenv("PYTHONPATH", str(write("stuck/pysdd.py", "while True: pass").parent))
    sources = [write(f"hard{index}.cnf", HARD) for index in range(3)]
    parent = psutil.Popen(
        [*SEMC, "compile", *sources, "-j", "2"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while len(children := parent.children()) < 2 or children[0].cpu_times().user < 0.5:
        time.sleep(0.05)
    parent.send_signal(number)
    assert "Traceback" not in parent.communicate(timeout=60)[1]
    assert parent.returncode == (130 if number == signal.SIGINT else -number)
    alive = psutil.wait_procs(children, timeout=0 if number == signal.SIGINT else 5)[1]
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)


def test_kills_at_random_moments_lose_nothing(write):
    source, target = write("a.cnf", "p cnf 3 1 / 1 2 0"), Path("artifacts/a.semc")
    command = [*SEMC, "compile", source, "--no-cache"]
    started = time.monotonic()
    subprocess.run(command, check=True, capture_output=True)
    duration, new = time.monotonic() - started, target.read_bytes()
    old = semc.compile(CONSTRAINTS / "alpha.cnf").artifact.data
    for moment in np.random.default_rng(0).uniform(0.3, 1.1, 100 if THOROUGH else 8):
        target.write_bytes(old)
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            time.sleep(moment * duration)
            process.kill()
        assert target.read_bytes() in (old, new)


def test_a_full_disk_keeps_the_previous_artifact(write):
    old = write("artifacts/sudoku.semc", "previous")
    full = spawn("compile", CONSTRAINTS / "sudoku.yaml", "--backend", "shannon", "--no-cache",
                 preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)))  # fmt: skip
    assert full.returncode == 2 and "cannot write" in full.stderr
    assert old.read_text() == "previous\n" and os.listdir("artifacts") == ["sudoku.semc"]


def test_concurrent_compiles_of_one_target_leave_it_whole():
    def compile_and_save(name):
        semc.compile(CONSTRAINTS / name, cache="cache").save("a.semc")
        return semc.load("a.semc").model_count

    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(compile_and_save, ["alpha.cnf", "sudoku.yaml"] * 6)) <= {3, 288}


@pytest.mark.parametrize(
    ("module", "reason"), [("raise ImportError", "cannot be imported"), ("import os; os.abort()", "crashed")]
)
def test_shannon_takes_over_when_pysdd_is_missing_or_crashes(write, tmp_path, module, reason):
    write("broken/pysdd/__init__.py", module)
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "broken")}
    done = spawn("compile", CONSTRAINTS / "alpha.cnf", "--cache-dir", "cache", env=environment)
    assert "shannon" in done.stdout and reason in done.stdout
    assert semc.load("artifacts/alpha.semc").model_count == 3
    assert outcome(CONSTRAINTS / "alpha.cnf")["backend"] == "sdd"  # the fallback was not cached


def test_a_sweep_that_lost_its_rival_to_a_crash_says_so_and_is_not_cached(write, tmp_path):
    write("broken/pysdd/__init__.py", "import os; os.abort()")
    source = write("a.yaml", "variables:\n  - x: 0..2\n  - y: 0..2\nconstraints:\n  - x < y\n")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path / "broken"), *sys.path])}
    done = spawn("compile", source, "--backend", "best", "--cache-dir", "cache", env=environment)
    assert "PySDD crashed" in done.stdout and not list(tmp_path.glob("cache/artifacts/*"))


def test_it_works_with_no_main_guard_no_writable_cache_and_after_a_fork(write):
    script = """
import os, numpy as np, semc
count = lambda n: semc.compile(semc.exactly_one(semc.array("x", n))).wmc(logits=np.zeros((9000, n)))[0] * 2**n
assert round(count(30)) == 30
child = os.fork()
assert round(count(31 + bool(child))) == 31 + bool(child)
if child:
    assert os.wait()[1] == 0 and round(count(5)) == 5
"""
    environment = os.environ | {"SEMC_CACHE_DIR": str(write("not_a_folder", "") / "cache")}
    subprocess.run([sys.executable, write("script.py", script)], env=environment, check=True, timeout=120)


def test_every_damaged_byte_and_every_cut_is_refused():
    data, path = semc.compile(CONSTRAINTS / "alpha3.yaml").artifact.data, Path("a.semc")
    for index in range(len(data)):
        for broken in (data[:index], data[:index] + bytes([data[index] ^ 4]) + data[index + 1 :]):
            path.write_bytes(broken)
            with pytest.raises(semc.InputError, match="damaged"):
                semc.load(path)


def resealed(data, change):
    header, arrays = ARTIFACT.fields(data, "a.semc"), ARTIFACT.arrays(data, "a.semc")
    arrays = {name: array.copy() for name, array in arrays.items()}
    change(header, arrays)
    Path("a.semc").write_bytes(ARTIFACT.pack(header, arrays))
    return "a.semc"


def test_a_newer_format_is_refused_with_the_reason():
    path = resealed(
        semc.compile(CONSTRAINTS / "alpha.cnf").artifact.data,
        lambda header, _: header.update(format_version=3),
    )
    assert "format 3, and this semc reads up to 2; upgrade" in run("info", path, status=2).stderr


def test_no_valid_checksum_lets_an_index_leave_its_array():
    data, rng, refused = semc.compile(CONSTRAINTS / "budget.yaml").artifact.data, np.random.default_rng(0), 0

    def change(header, arrays):
        wild = int(rng.choice([-1, 2**31 - 1, -(2**31), *rng.integers(0, 45, 9)]))
        name = rng.choice(["gates", "gates", "gates", "order", "vtree", "root", "shape"])
        if name == "root":
            header["root"] = wild
        elif name == "shape":
            arrays["gates"] = [
                arrays["gates"][:, :2].copy(),
                arrays["gates"].astype(np.int64),
                arrays["gates"][:3],
            ][wild % 3]
        else:
            arrays[name].flat[rng.integers(arrays[name].size)] = wild

    for _ in range(300):
        try:
            alpha = semc.load(resealed(data, change))
        except semc.InputError:
            refused += 1
            continue
        for program in map(alpha.distribution.engine().program, (False, True)):
            used = np.concatenate(
                [program.outputs, program.operands.ravel(), program.derivatives.ravel(), [program.root]]
            )
            assert used.min() >= 0 and used.max() < program.slots
            assert (np.diff(program.starts) > 0).all() and program.starts[-1] == len(program.operands)
            assert (
                program.outputs[: program.forward] == program.leaves.count + np.arange(program.forward)
            ).all()
    assert 50 < refused < 250
