"""No output replaces an input, and outputs work on whatever a user names."""

import gzip
import io
import os
import stat
import subprocess
from pathlib import Path

import numpy as np
import pytest
from commands import SEMC, run

import semc

MODEL = Path(__file__).parent / "data" / "model-v1.safetensors"
PREDICT = "predict", "r.semc", "--probs", "p.csv"
ANSWER = "logic,ml,nesy\n0,0,1\n"


@pytest.fixture(scope="module")
def alpha():
    return semc.compile(semc.exactly_one(semc.variables("logic ml nesy")))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, write, alpha):
    monkeypatch.chdir(tmp_path)
    alpha.save("r.semc")
    write("p.csv", "x,y,logic,ml,nesy / 0,0,0.2,0.5,0.9")
    write("s.yaml", "variables: [dog, animal] / constraints: [hierarchy('classes.csv')]")
    write("bad.yaml", "variables: [dog, animal] / constraints: [hierarchy('classes.csv'), nonsense]")
    write("classes.csv", "child,parent / dog,animal")
    write("names.txt", "dog / animal")
    Path("model").write_bytes(MODEL.read_bytes())
    os.link("p.csv", "hard.csv")
    for link, target in (
        ("soft.csv", "p.csv"),
        ("here", "."),
        ("r.vtree", "r.semc"),
        ("c.semc", "classes.csv"),
    ):
        Path(link).symlink_to(target)


def contents():
    return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def shell(*arguments, **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.run([*SEMC, *arguments], text=True, timeout=300, **streams)


@pytest.mark.parametrize(
    "line",
    [
        "compile s.yaml --depfile s.yaml",
        "compile s.yaml --depfile classes.csv",
        "compile s.yaml -o c.semc",
        "compile s.yaml -o a.semc --depfile here/a.semc",
        "compile s.yaml --depfile names.txt --variables @names.txt",
        "compile s.yaml bad.yaml --depfile classes.csv",
        *(
            f"eval r.semc --probs p.csv -o {name}"
            for name in ("p.csv", "soft.csv", "hard.csv", "new/../p.csv")
        ),
        "sample r.semc -o here/p.csv --logits soft.csv",
        "grad r.semc -p 0,0,1 -o r.semc",
        "apply model p.csv -o model",
        "apply model p.csv -o hard.csv",
        "export r.semc -o r.sdd",
    ],
)
def test_no_output_replaces_an_input_or_another_output(line):
    before = contents()
    message = run(*line.split(), status=2).stderr
    assert "would overwrite the input" in message or "are one file" in message
    assert contents() == before and not Path("artifacts").exists()


def test_a_source_that_fails_keeps_what_it_may_include():
    before = contents()
    run("compile", "bad.yaml", "--depfile", "classes.csv", status=2)
    assert contents() == before


def test_redirected_streams_count_as_inputs_and_outputs():
    before = contents()
    with open("p.csv") as source:
        assert shell("eval", "r.semc", "--probs", "-", "-o", "p.csv", stdin=source).returncode == 2
    with open("p.csv", "a") as target:
        assert shell(*PREDICT, "-o", "-", stdout=target).returncode == 2
    assert contents() == before


def test_an_output_keeps_its_permissions_and_its_link(write):
    output = write("out.csv", "old")
    Path("link.csv").symlink_to(output)
    output.chmod(0o640)
    run(*PREDICT, "-o", "link.csv")
    assert (output.read_text(), stat.S_IMODE(output.stat().st_mode)) == (ANSWER, 0o640)
    output.chmod(0o444)
    assert "read-only" in run("eval", "r.semc", "-p", "0,0,1", "-o", output, status=2).stderr
    with pytest.raises(semc.InputError, match="read-only"):
        semc.load("r.semc").save(output)
    assert output.read_text() == ANSWER


@pytest.mark.skipif(not os.path.exists("/dev/fd"), reason="needs /dev/fd")
def test_outputs_go_to_descriptors_pipes_and_devices(write):
    with write("log.txt", "earlier").open("a") as log:
        assert shell(*PREDICT, "-o", "/dev/stdout", stdout=log).returncode == 0
    assert Path("log.txt").read_text() == "earlier\n" + ANSWER
    read_end, write_end = os.pipe()
    Path("pipe.npy").symlink_to(pipe := f"/dev/fd/{write_end}")
    run(*PREDICT, "-o", pipe)
    assert os.read(read_end, 2**16).decode() == ANSWER
    run(*PREDICT, "-o", "pipe.npy")
    assert np.load(io.BytesIO(os.read(read_end, 2**16))).tolist() == [[0, 0, 1]]
    run("export", "r.semc", "-o", pipe, "--format", "nnf")
    assert os.read(read_end, 2**16).startswith(b"nnf ")
    os.close(read_end)
    run(*PREDICT, "-o", pipe, status=141)
    os.close(write_end)
    run("compile", "s.yaml", "-o", os.devnull)
    assert "both write" in run(*PREDICT, "-o", "/dev/stdout", "--json", status=2).stderr
    run(*PREDICT, "-o", "out.npy.gz")
    assert np.load(io.BytesIO(gzip.decompress(Path("out.npy.gz").read_bytes()))).tolist() == [[0, 0, 1]]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_exits_2():
    assert "No space" in run(*PREDICT, "-o", "/dev/full", status=2).stderr
    for arguments in ([*PREDICT, "-o", "-"], ["info", "r.semc", "--json"], ["--help"]):
        with open("/dev/full", "w") as full:
            done = shell(*arguments, stdout=full)
        assert (done.returncode, done.stderr) == (
            2,
            "error: cannot write the output: No space left on device\n",
        )


def test_compressed_bytes_depend_on_neither_name_nor_time(monkeypatch):
    run(*PREDICT, "-o", "first.csv.gz")
    monkeypatch.setattr("time.time", lambda: 1e9)
    run(*PREDICT, "-o", "second.csv.gz")
    assert Path("first.csv.gz").read_bytes() == Path("second.csv.gz").read_bytes()


def test_a_suffix_that_is_not_obeyed_gets_a_note():
    assert "holds CSV" in run(*PREDICT, "-o", "out.json").stderr
    assert Path("out.json").read_text() == ANSWER
