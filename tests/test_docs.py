"""The examples in the manual, the docstrings and examples/ all run."""

import doctest
import gzip
import importlib
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from commands import run

import semc
from semc import limits

ROOT = Path(__file__).parent.parent
PAGES = [
    "README.md",
    *(
        f"docs/{name}.md"
        for name in (
            "tour",
            "language",
            "values",
            "sequences",
            "formats",
            "commands",
            "python",
            "arrays",
            "splitting",
            "deploying",
        )
    ),
]


def need_frameworks(code):
    for name in ("torch", "jax", "sklearn", "onnx", "onnxruntime"):
        if name in code:
            pytest.importorskip(name)


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_of_a_page_run_in_order(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "constraints", tmp_path / "constraints")
    shutil.copytree(ROOT / "constraints", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    blocks, names = re.findall(r"```(sh|python|yaml)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL), {}
    for language, code in blocks:
        if language == "yaml":
            Path("page.yaml").write_text(code)
            assert semc.compile("page.yaml").model_count
        elif language == "python":
            need_frameworks(code)
            exec(code, names)
        else:
            need_frameworks(code)
            for line in code.splitlines():
                program, *arguments = shlex.split(line, comments=True)
                assert program == "semc"
                run(*arguments)


@pytest.mark.parametrize(
    "module", ["semc", "semc.constraint", "semc.semiring", "semc.tagging", "semc.torch", "semc.jax"]
)
def test_docstring_examples(module):
    need_frameworks(module)
    outcome = doctest.testmod(importlib.import_module(module))
    assert outcome.attempted and not outcome.failed


def test_links_lead_somewhere_and_every_limit_is_listed():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\(([\w./]+)(?:#[\w-]+)?\)", page.read_text()):
            assert (page.parent / target).exists(), (page, target)
    listed = (ROOT / "docs" / "limits.md").read_text()
    assert all(
        f"| {limit.most:,} |" in listed for limit in vars(limits).values() if isinstance(limit, limits.Limit)
    )


def example(name, *arguments):
    need_frameworks(name)
    command = [sys.executable, ROOT / "examples" / name, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def percentages(text):
    return [float(number) for number in re.findall(r"([\d.]+)%", text)]


def test_the_numpy_example_solves_its_sudoku():
    summary, *grid = example("numpy_descent.py").splitlines()
    assert summary.startswith("288 solutions") and all(
        sorted(re.findall(r"\d", row)) == list("1234") for row in grid
    )


def test_the_torch_example_has_fewer_violations_with_the_loss():
    without, with_loss = percentages(example("torch_classifier.py"))
    assert with_loss > without


def test_the_jax_example_learns_to_sort():
    assert percentages(example("jax_ranking.py"))[0] > 80


@pytest.fixture
def striped_digits(tmp_path):
    """In MNIST's format: each class is a stripe of its own, further from the others than a crop shifts it."""
    classes = np.random.default_rng(0).integers(10, size=400, dtype=np.uint8)
    images = np.zeros((400, 28, 28), np.uint8)
    for image, own in zip(images, classes, strict=True):
        (image if own < 5 else image.T)[3 + 5 * (own % 5) :][:2] = 255
    for split in ("train", "t10k"):
        for kind, array in (("images-idx3", images), ("labels-idx1", classes)):
            header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
            (tmp_path / f"{split}-{kind}-ubyte.gz").write_bytes(gzip.compress(header + array.tobytes()))
    return tmp_path


def test_the_image_example_learns_from_mnist_format_files(striped_digits):
    found = example("torch_images.py", striped_digits, "--labels", "50", "--steps", "200")
    assert json.loads(found)["accuracy"] > 0.5


def test_the_addition_example_learns_digits_from_sums(striped_digits):
    assert json.loads(example("torch_addition.py", striped_digits, "--epochs", "30"))["digit_accuracy"] > 0.9


def test_the_tagging_example_finds_its_spans(tmp_path):
    sentences = ["see O\nNew B-LOC\nYork I-LOC", "Ada B-PER\nsees O\nRome B-LOC\nnow O", "now O"] * 40
    (tmp_path / "tags.conll").write_text("\n\n".join(sentences))
    assert example("torch_tagging.py", *[tmp_path / "tags.conll"] * 2).split() == ["F1", "1.000"]
