"""Calling the command line."""

import json
import subprocess
import sys

from click.testing import CliRunner

from semc.cli import main

SEMC = [sys.executable, "-m", "semc"]


def run(*arguments, status=0, stdin=None):
    """In this process. An exception other than an exit is a traceback, and fails the test."""
    result = CliRunner().invoke(main, list(map(str, arguments)), input=stdin, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def run_json(*arguments, **options):
    def refuse(constant):
        raise AssertionError(f"{constant} is not strict JSON")

    return json.loads(run(*arguments, "--json", **options).stdout, parse_constant=refuse)


def spawn(*arguments, **options):
    return subprocess.run(
        [*SEMC, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options
    )


def cnf_text(variables, clauses):
    return f"p cnf {variables} {len(clauses)}\n" + "\n".join(" ".join(map(str, [*c, 0])) for c in clauses)


def random_cnf(rng, variables, clauses, width=3):
    chosen = (1 + rng.choice(variables, width, replace=False) for _ in range(clauses))
    return [(clause * rng.choice([-1, 1], width)).tolist() for clause in chosen]
