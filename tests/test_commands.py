import math
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pytest
from commands import run, run_json, spawn
from enumeration import CONSTRAINTS
from numpy.testing import assert_allclose

import semc
from semc.cli import answers, batches, main

P = "0.2,0.5,0.9"
ALPHA = "artifacts/alpha.semc"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("compile", CONSTRAINTS / "alpha.cnf")


def count_of(source, *options):
    run("compile", source, "-o", "out.semc", *options)
    return run_json("info", "out.semc")["model_count"]


def test_info_has_its_fixed_keys():
    info = run_json("info", ALPHA)
    assert (info["format_version"], info["variables"], info["backend"]) == (2, ["logic", "ml", "nesy"], "sdd")
    assert (
        info["model_count"] == "3" and info["nodes"] > 0 < info["edges"] and len(info["source_sha256"]) == 64
    )
    assert "logic, ml, nesy" in run("info", ALPHA).stdout


def test_eval_and_grad_give_the_reference_values():
    assert "0.410000  0.891598" in run("eval", ALPHA, "-p", P).stdout
    assert run_json("eval", ALPHA, "-p", "1,1,0") == {
        "variables": ["logic", "ml", "nesy"], "wmc": [0], "log_wmc": ["-inf"], "loss": ["inf"],
    }  # fmt: skip
    assert_allclose(run_json("eval", ALPHA, "-p", "1,1,0", "--clamp", "1e-12")["loss"], [27.631021])
    assert_allclose(run_json("grad", ALPHA, "-p", P)["grad"], [[1.097561, 1.609756, 0.243902]], atol=1e-6)
    assert_allclose(run_json("grad", ALPHA, "-p", P, "--of", "wmc")["grad"], [[-0.45, -0.66, -0.1]])
    assert_allclose(run_json("eval", ALPHA, "-p", P, "--given", "ml=1")["wmc"], [0.08])
    assert_allclose(run_json("eval", ALPHA, "-p", "0.2,0.3,0.5", "--softmax", "logic,ml,nesy")["wmc"], [1])


@pytest.mark.parametrize("of", ["loss", "wmc"])
@pytest.mark.parametrize("option", ["--probs", "--logits"])
def test_the_gradient_check_passes_a_right_gradient_and_fails_a_wrong_one(write, monkeypatch, of, option):
    rows = write("rows.csv", f"{P} / 1,0,0 / 1,1,0 / 1e-7,1e-7,0")
    assert run_json("grad", ALPHA, option, rows, "--of", of, "--check", "--given", "nesy=0")["check"][
        "passed"
    ]
    right = answers.with_gradient
    monkeypatch.setattr(answers, "with_gradient", lambda *a: (right(*a)[0], right(*a)[1] + 1e-5))
    assert "FAILED" in run("grad", ALPHA, option, rows, "--of", of, "--check", status=1).stderr


def test_predict_marginals_and_sample():
    found = run_json("predict", ALPHA, "-p", P, "--top", 3)
    assert found["states"] == [[[0, 0, 1], [0, 1, 0], [1, 0, 0]]]
    assert_allclose(np.exp(found["log_prob"]), [[0.878049, 0.097561, 0.024390]], atol=1e-6)
    found = run_json("marginals", ALPHA, "-p", P)
    assert_allclose(
        np.append(found["marginals"], found["entropy"]), [0.024390, 0.097561, 0.878049, 0.431819], atol=1e-6
    )
    draws = [run_json("sample", ALPHA, "-p", P, "-n", 50, "--seed", seed)["states"] for seed in (1, 1, 2)]
    assert draws[0] == draws[1] != draws[2] and (np.sum(draws[0], axis=-1) == np.ones((1, 50))).all()
    assert run("predict", ALPHA, "-p", P, "-o", "-").stdout == "logic,ml,nesy\n0,0,1\n"
    assert "0.878049  nesy" in run("predict", ALPHA, "-p", P).stdout


def test_files_stream_in_batches_by_name_and_to_either_format(write, monkeypatch):
    monkeypatch.setattr(batches, "_VALUES_PER_BATCH", 21)
    z = np.random.default_rng(0).normal(size=(50, 3))
    loss, gradient = semc.load(ALPHA).loss_and_grad(logits=z)
    np.save("z.npy", z)
    np.savetxt("z.csv", z[:, ::-1], delimiter=",", header="nesy,ml,logic", comments="")
    assert_allclose(run_json("grad", ALPHA, "--logits", "z.csv", "-o", "g.npy")["loss"], loss)
    assert_allclose(np.load("g.npy"), gradient)
    run("eval", ALPHA, "--logits", "z.npy", "-o", "out.csv")
    assert_allclose(np.genfromtxt("out.csv", delimiter=",", names=True)["loss"], loss)
    shown = run("eval", ALPHA, "--logits", "z.npy")
    assert len(shown.stdout.splitlines()) == 21 and "50 rows" in shown.stderr
    assert "0.891598" in spawn("eval", ALPHA, "--probs", "-", input=P).stdout


def test_a_bad_row_is_named_and_leaves_the_old_output(write, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "_VALUES_PER_BATCH", 6)
    old = write("out.csv", "kept")
    rows = write("rows.csv", f"{P} / {P} / {P} / 1,1,0")
    assert "data row 4: no state" in run("marginals", ALPHA, "--probs", rows, "-o", old, status=2).stderr
    assert old.read_text() == "kept\n" and not list(tmp_path.glob(".*.tmp"))


def test_eval_without_input_uses_the_weights_of_the_source(write):
    run(
        "compile",
        write(
            "w.cnf",
            "p cnf 2 1 / c p weight 1 2 0 / c p weight -1 3 0 / "
            "c p weight 2 0.25 0 / c p weight -2 0.75 0 / 1 2 0",
        ),
    )
    assert_allclose(run_json("eval", "artifacts/w.semc")["wmc"], [2 + 3 * 0.25])
    assert_allclose(run_json("eval", "artifacts/w.semc", "--given", "x1=0")["wmc"], [0.25])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["eval", ALPHA, "-p", "2.3,-1,0"], ["2.3", "--logits"]),
        (["eval", ALPHA, "-p", "0.5,0.5"], ["2 values", "3 variables"]),
        (["eval", ALPHA, "-p", "0.5,x,1"], ["'x'", "ml"]),
        (["eval", ALPHA], ["-p, --probs or --logits"]),
        (["eval", ALPHA, "-p", P, "--given", "logik=1"], ["did you mean 'logic'"]),
        (["eval", ALPHA, "-p", P, "--given", "ml=2"], ["NAME=0"]),
        (["eval", ALPHA, "--probs", "missing.csv"], ["missing.csv"]),
        (["info", "missing.semc"], ["missing.semc", "cannot read"]),
        (["info", CONSTRAINTS / "alpha.cnf"], ["not a semc artifact"]),
        (["export", ALPHA, "-o", "a.png"], [".svg"]),
        (["compile", CONSTRAINTS / "alpha.cnf", "-o", "alpha.cnf"], [".semc"]),
        (["compile", CONSTRAINTS / "alpha.cnf", "--max-memory", "lots"], ["512M"]),
    ],
)
def test_bad_usage_exits_2_with_the_cause(arguments, words):
    message = run(*arguments, status=2).stderr
    assert all(word in message for word in words), message


@pytest.mark.parametrize(
    ("name", "text", "status", "words"),
    [
        ("a.cnf", "p cnf 2 2 / 2 0 / -2 0", 1, ["line 2", "line 3"]),
        ("a.cnf", "p cnf 2 1 / 1 3 0", 2, ["line 2", "3"]),
        ("a.cnf", "p cnf 3 5 / 1 2 0", 2, ["5", "1", "--ignore-header"]),
        ("a.cnf", "p cnf 0 0", 2, ["no variables"]),
        ("a.cnf", "p cnf 2000000000 0", 3, ["limit"]),
        ("a.nnf", "nnf 3 2 2 / L 1 / L 2 / O 0 2 0 1", 1, ["not deterministic"]),
        ("a.nnf", "nnf 3 2 1 / L 1 / L -1 / A 2 0 1", 1, ["not decomposable"]),
        ("a.nnf", "o 1 0 / 1 7 2 0", 2, ["line 2", "7"]),
    ],
)
def test_a_bad_source_gets_one_message_and_no_file(write, tmp_path, name, text, status, words):
    message = run("compile", write(name, text), status=status).stderr
    assert message.count("error:") == 1 and all(word in message for word in [name, *words]), message
    assert [path.name for path in (tmp_path / "artifacts").iterdir()] == ["alpha.semc"]


def test_counts_of_awkward_sources(write):
    assert count_of(write("a.cnf", "p cnf 2 2 / 2 0 / -2 0"), "--allow-unsat") == "0"
    assert count_of(write("b.cnf", "p cnf 3 5 / 1 2 0"), "--ignore-header") == "6"
    assert count_of(write("c.cnf", "p cnf 3 2 / c p show 1 0 / 2 0 / -1 3 0")) == "2"
    assert Decimal(count_of(write("d.cnf", "p cnf 20000 0"))) == 2**20000
    assert count_of(write("e.txt", "y_0 or not y_1"), "--variables", "a,b,c") == "6"
    for _ in range(2):  # the note also comes from the cache
        assert "header" in run("compile", write("f.cnf", "p cnf 3 1 / 1 2 0 / 1 3 0")).stderr
    assert run_json("info", "artifacts/f.semc")["model_count"] == "5"


@pytest.mark.parametrize("source", ["alpha2.yaml", "sudoku.yaml", "hierarchy.csv"])
def test_exports_keep_the_wmc_in_pysdd_and_when_read_back(source):
    from pysdd.sdd import SddManager, Vtree

    run("compile", CONSTRAINTS / source, "-o", "a.semc")
    alpha = semc.load("a.semc")
    p = np.random.default_rng(0).uniform(0.1, 0.9, len(alpha.variables))
    for suffix in ("sdd", "nnf"):
        run("export", "a.semc", "-o", f"a.{suffix}")
        assert semc.compile(f"a.{suffix}").wmc(probs=p) == pytest.approx(alpha.wmc(probs=p), rel=1e-12)
    manager = SddManager.from_vtree(Vtree.from_file(b"a.vtree"))
    counter = manager.read_sdd_file(b"a.sdd").wmc(log_mode=False)
    counter.set_literal_weights_from_array(np.concatenate([1 - p[::-1], p]))
    assert math.isclose(counter.propagate(), alpha.wmc(probs=p))


def test_pictures_name_the_variables_and_only_an_sdd_exports_as_one(tmp_path):
    for name in ("a.svg", "a.dot"):
        run("export", ALPHA, "-o", name)
        assert "nesy" in (tmp_path / name).read_text()
    run("compile", CONSTRAINTS / "alpha.cnf", "--backend", "shannon")
    assert "--backend sdd" in run("export", ALPHA, "-o", "a.sdd", status=2).stderr


def test_every_command_has_an_example_and_json():
    assert semc.__version__ in run("--version").stdout
    for name in main.commands:
        text = run(name, "--help").stdout
        assert f"semc {name}" in text.split("Example")[1] and "--json" in text


def test_the_shell_completes_commands(monkeypatch):
    for name, value in {
        "_SEMC_COMPLETE": "bash_complete",
        "COMP_WORDS": "semc ma",
        "COMP_CWORD": "1",
    }.items():
        monkeypatch.setenv(name, value)
    assert spawn().stdout == "plain,marginals\n"


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import semc.cli", "numpy numba torch jax"),
        (f"import semc; semc.load('{ALPHA}').loss(probs=[.5] * 3)", "pysdd numba torch jax"),
    ],
)
def test_heavy_libraries_load_only_when_needed(code, absent):
    script = f"{code}; import sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "semc" in loaded.split() and not set(absent.split()) & set(loaded.split())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("eval", ALPHA, "-p", P, "--clamp", "nan"), "not a number"),
        (("verify", ALPHA, "--timeout", "nan"), "not a number"),
        (("compile", CONSTRAINTS / "alpha.cnf", "--no-cache", "--cache-dir", "cache"), "only one of"),
        (("compile", ALPHA, "-o", "again.semc"), "an artifact already"),
        (("eval", ALPHA), "give the input"),
        (("info", ALPHA, "--verbose"), "No such option"),
    ],
)
def test_bad_usage_is_refused_in_json_too(arguments, cause):
    assert cause in run_json(*arguments, status=2)["error"]


@pytest.mark.parametrize("name", ["alpha.nnf.gz", "alpha.sdd.xz"])
def test_a_compressed_export_compiles(name):
    run("export", ALPHA, "-o", name)
    assert count_of(name) == "3"
