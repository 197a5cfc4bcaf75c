"""A wheel and a git URL each install into a clean environment, and work from an empty folder."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import pytest
from conftest import THOROUGH

ROOT = Path(__file__).parent.parent


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A repository of the packaged files alone, as they now stand."""
    folder = tmp_path_factory.mktemp("project")
    shutil.copytree(ROOT / "semc", folder / "semc", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "Add the package"]):
        call("git", *command, cwd=folder)
    return folder


def lowest_versions():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    return [re.sub(">=", "==", requirement) for requirement in declared]


@pytest.mark.parametrize(
    "route",
    [
        "wheel",
        "git",
        pytest.param("lowest", marks=pytest.mark.skipif(not THOROUGH, reason="needs SEMC_THOROUGH")),
    ],
)
def test_a_clean_install_runs_the_main_job(route, project, tmp_path):
    venv.create(tmp_path / "env")
    scripts, empty = tmp_path / "env" / "bin", tmp_path / "empty"
    pip = [sys.executable, "-m", "pip", "--python", scripts / "python"]
    requirements = [f"git+{project.as_uri()}"]
    if route != "git":
        call(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, project)
        requirements = [*tmp_path.glob("*.whl"), *(lowest_versions() if route == "lowest" else [])]
    call(*pip, "install", "--no-compile", *requirements)
    assert not re.search(r"^(torch|jax)\b", call(*pip, "list"), re.MULTILINE)
    (package,) = (tmp_path / "env").glob("lib/*/site-packages/semc")
    assert (package / "py.typed").exists()

    empty.mkdir()
    shutil.copy(ROOT / "constraints" / "alpha3.yaml", empty)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def semc(*arguments):
        return json.loads(call(scripts / "semc", *arguments, "--json", cwd=empty, env=environment))

    assert semc("compile", "alpha3.yaml", "--no-cache")["artifacts"][0]["backend"] == "sdd"
    assert semc("eval", "artifacts/alpha3.semc", "-p", "0.2,0.5,0.9")["wmc"] == pytest.approx([0.05])
    assert semc("grad", "artifacts/alpha3.semc", "-p", "0.2,0.5,0.9")["grad"][0] == pytest.approx(
        [0, -1.2, 10]
    )
    assert [run["method"] for run in semc("train")["runs"]] == ["baseline", "semantic"]
    if route == "lowest":
        call(*pip, "install", "pytest", "hypothesis")
        suite = [scripts / "pytest", "-q", ROOT / "tests", "--ignore", __file__, "--import-mode", "prepend"]
        call(*suite, cwd=empty, env=environment | {"SEMC_THOROUGH": ""})
