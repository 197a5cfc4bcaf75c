"""`verify`, `diff`, the spot check and pictures, on compiled constraints with values and scores."""

import re
from dataclasses import replace

import numpy as np
import pytest
from commands import run, run_json
from valued import columns_of, every_state, theory_with

import semc
from semc.circuit.circuit import AND
from semc.errors import CertificateError
from semc.logic.evaluate import formulas_hold, holds, score_counts
from semc.proof.jobs import verify_circuit
from semc.proof.spot import spot_check

SCORES = """scores:
  step: transitions(t)
  start: first(t)
  stop: last(t)
  busy: sum(v != "O" for v in t)
  both: p and t[0] == "O"
"""
TAGGED = ("p; t[..3]: [O, B-X, I-X]", "bio(t)", "{rule: 'p -> length(t) > 1', cost: 2}")


def marks_by_definition(circuit, state, weights):
    """Of the one proof tree, carried up from the leaves."""
    own = dict(circuit.marks.tolist())
    leaves = [None, (), *(() if side else None for true in state for side in (true, not true))]
    found = []
    for node in range(circuit.nodes):
        if node < circuit.leaves:
            below = leaves[node]
        else:
            kind, *children = circuit.gates[node - circuit.leaves]
            held = [found[child] for child in children if found[child] is not None]
            below = sum(held, ()) if len(held) == (2 if kind == AND else 1) else None
        found.append((*below, own[node]) if below is not None and node in own else below)
    return np.bincount(np.array(found[circuit.root], int), minlength=weights)


@pytest.mark.parametrize("backend", ["sdd", "shannon"])
def test_verify_refutes_just_the_changes_of_marks_that_change_a_count(backend):
    alpha = semc.compile(theory_with(*TAGGED, more=SCORES), backend=backend)
    theory, rng = alpha.theory, np.random.default_rng(0)
    weights, states = theory.signature.score_weights, every_state(theory.signature)[1]
    first = theory.signature.compiled - theory.signature.indicators
    states[:, first:] = formulas_hold(theory.indicated, theory.columns, states).T
    models = states[holds(theory, states)]
    verdicts, spotted = set(), 0
    for change in range(-1, min(30, len(alpha.circuit.marks))):
        marks = alpha.circuit.marks.copy()
        if change >= 0 and change % 2:
            marks[rng.integers(len(marks)), 1] = rng.integers(weights)
        elif change >= 0:
            marks = np.delete(marks, rng.integers(len(marks)), axis=0)
        circuit = replace(alpha.circuit, marks=marks)
        counts = np.array([marks_by_definition(circuit, model, weights) for model in models])
        differs = (counts != score_counts(theory, models)).any(axis=0)
        wrong = [name for name, s in theory.signature.scores.items() if differs[s.start : s.stop].any()]
        found = verify_circuit(lambda *progress: None, circuit, theory, theory)
        assert (found["equivalent"], found.get("differing_scores", [])) == ("proved", wrong)
        verdicts.add(found["scores"])
        try:
            spot_check(circuit, theory, "a.yaml")
        except CertificateError as error:
            assert any(f"on the score {name}" in str(error) for name in wrong)
            spotted += 1
    assert verdicts == {"proved", "refuted"} and spotted


def test_a_compile_notices_a_missing_mark_late_in_a_sequence():
    alpha = semc.compile(theory_with("t[..40]: [x, y]", "true", more="scores:\n  stop: last(t)"))
    spot_check(alpha.circuit, alpha.theory, "a.yaml")
    longest = columns_of(alpha.theory.signature, [{"t": ("x",) * 40}])
    for index in range(len(alpha.circuit.marks)):
        circuit = replace(alpha.circuit, marks=np.delete(alpha.circuit.marks, index, axis=0))
        if not marks_by_definition(circuit, longest[0], 2).any():
            break
    with pytest.raises(CertificateError, match="on the score stop"):
        spot_check(circuit, alpha.theory, "a.yaml")


def test_a_compile_notices_a_wrong_circuit_behind_hidden_variables():
    def theory(bound):
        return theory_with("x: 0..5", f"x == {bound} * h", more="hidden:\n  - h: 0..2")

    with pytest.raises(CertificateError, match="disagree on a state"):
        spot_check(semc.compile(theory(2)).circuit, theory(1), "a.yaml")


@pytest.mark.parametrize(("count", "witness"), [(semc.at_least, "red&blue"), (semc.at_most, None)])
def test_verify_refutes_a_circuit_that_does_not_give_one_value(count, witness):
    circuit, theory = (
        semc.compile(count(1, semc.array("x", 2))).circuit,
        theory_with("c: [red, blue]", "true"),
    )
    found = verify_circuit(lambda *progress: None, circuit, theory, theory)
    assert (found["equivalent"], found["witness"]) == ("refuted", {"c": witness})


def test_verify_and_diff_speak_in_values(write, tmp_path):
    head = "variables: /   - sunny /   - colour: [{}] /   - a[2]: 0..2 / derived: /   - s: 0..4 / "
    rules = "constraints: /   - s == a[0] + a[1] /   - not sunny /   - number(a) == 5"
    source = write("a.yaml", head.format("red, green") + rules)
    wider = write("b.yaml", head.format("blue, green, red") + rules)
    run("compile", source, "-o", tmp_path / "a.semc")
    assert set(run_json("verify", tmp_path / "a.semc").values()) == {"proved"}
    witness = {"sunny": 0, "colour": "blue", "a": [1, 2], "s": 3}
    assert run_json("verify", tmp_path / "a.semc", "--against", wider, status=1)["witness"] == witness
    result = run("diff", source, wider, status=1)
    assert "alone: colour=blue, a=[1, 2], s=3; all others false" in result.stdout
    assert "colour=blue is on one side only" in result.stderr


def test_scores_that_differ_are_named(write, tmp_path):
    def source(name, rule, cost):
        return write(name, f"variables: [p, q] / constraints: /   usually: {{rule: {rule}, cost: {cost}}}")

    run("compile", source("a.yaml", "p -> q", 2), "-o", tmp_path / "a.semc")
    assert run_json("diff", tmp_path / "a.semc", source("b.yaml", "q or not p", 2))["differing_scores"] == []
    for other in (source("c.yaml", "p -> q", 3), source("d.yaml", "q -> p", 2)):
        assert "differ: usually" in run("diff", tmp_path / "a.semc", other, status=1).stdout
        found = run_json("verify", tmp_path / "a.semc", "--against", other, status=1)
        assert (found["equivalent"], found["scores"]) == ("proved", "refuted")


def test_a_circuit_file_says_what_it_leaves_out_and_adds(tmp_path):
    semc.compile(theory_with("t[..2]: [x, y]", more="scores:\n  start: first(t)")).save(tmp_path / "a.semc")
    notes = run("export", tmp_path / "a.semc", "-o", tmp_path / "a.nnf").stderr
    assert "hard rules alone" in notes and "1 to 4; the others are t[0]=<end>, t[1]=<end>" in notes


def test_a_picture_shows_values_lengths_and_weights(tmp_path):
    theory = theory_with("t[..2]: [x, y]", more="scores:\n  step: transitions(t)\n  start: first(t)")
    semc.compile(theory).save(tmp_path / "a.semc")
    run("export", tmp_path / "a.semc", "-o", tmp_path / "a.dot")
    shown = set(re.findall('label="(.*?)"', (tmp_path / "a.dot").read_text())) - {"∧", "∨"}
    assert shown == {
        *(f"t[{position}]={value}" for position in (0, 1) for value in "xy"),
        *(f"length(t) ≤ {length}" for length in (0, 1)),
        *(f"exp(step[{i},{j}])" for i in (0, 1) for j in (0, 1)),
        *(f"exp(start[{i}])" for i in (0, 1)),
    }
