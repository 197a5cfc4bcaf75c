import json
import math

import numpy as np
import pytest
from click.testing import CliRunner
from valued import every_state, theory_with

import semc
from semc.auditing import audit_labels, audit_predictions
from semc.auditing.predictions import _clause_loss
from semc.cli.main import main
from semc.logic.evaluate import rules_hold

RULES = """variables: [logic, ml, nesy]
constraints:
  one topic: exactly_one(logic, ml, nesy)
  nesy needs logic: nesy -> logic
"""


@pytest.fixture(scope="module")
def artifact(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audit")
    (folder / "rules.yaml").write_text(RULES)
    semc.compile(folder / "rules.yaml").save(folder / "rules.semc")
    return folder / "rules.semc"


def audit(*args):
    return CliRunner().invoke(main, ["audit", *map(str, args)], catch_exceptions=False)


def by_rule(result):
    return {rule.pop("rule"): rule for rule in json.loads(result.stdout)["rules"]}


def test_each_rule_has_its_count_and_examples(artifact, write):
    labels = write("labels.csv", "id,nesy,ml,logic / a,0,0,1 / b,1,0,0 / c,1,1,0 / d,1,0,0")
    result = audit(artifact, labels, "--json", "--examples", 2)
    assert result.exit_code == 1
    assert json.loads(result.stdout)["violating_rows"] == [2, 3, 4]
    assert by_rule(result) == {
        "nesy needs logic": {"line": 4, "violations": 3, "examples": [2, 3]},
        "one topic": {"line": 3, "violations": 1, "examples": [3]},
    }
    assert "Row 3 breaks 'one topic'. True among its variables: ml, nesy" in audit(artifact, labels).stdout


def test_labels_that_obey_pass(artifact, write):
    result = audit(artifact, write("labels.csv", "logic,ml,nesy / 1,0,0 / ,1, / -1,?,0"))
    assert result.exit_code == 0
    assert "0 of 3 rows" in result.stdout


def test_partial_labels_break_a_rule_only_if_nothing_completes_them(artifact, write):
    result = audit(artifact, write("labels.csv", "logic,ml,nesy / 1,1, / 1,,0 / ,,1"), "--json")
    assert json.loads(result.stdout)["violating_rows"] == [1, 3]
    assert {name: rule["examples"] for name, rule in by_rule(result).items()} == {
        "one topic": [1],
        "nesy needs logic": [],
    }


def test_predictions_show_each_rules_own_loss(artifact, write):
    result = audit(artifact, "--probs", write("p.csv", "0.2,0.5,0.9"), "--json")
    assert result.exit_code == 0
    assert json.loads(result.stdout)["loss"] == pytest.approx(-math.log(0.05))
    losses = {name: rule["loss"] for name, rule in by_rule(result).items()}
    assert list(losses) == ["nesy needs logic", "one topic"]
    assert losses == pytest.approx({"nesy needs logic": -math.log(0.28), "one topic": -math.log(0.41)})


def test_predictions_given_as_labels_point_to_the_option(artifact, write):
    result = audit(artifact, write("p.csv", "logic,ml,nesy / 1,0,0 / 0.2,0.5,0.9"))
    assert result.exit_code == 2
    assert "line 3, column 1" in result.stderr
    assert "--probs" in result.stderr


def test_clauses_are_rules_and_their_losses_do_not_underflow(write):
    alpha = semc.compile(write("a.cnf", "c 1 a / c 2 b / c 3 c / p cnf 3 2 / 1 2 0 / -3 0"))
    found = audit_predictions(alpha, np.array([[-1000.0, -1000.0, -np.inf]])).findings
    assert [(rule.rule, rule.line, rule.broken) for rule in found] == [("a or b", 5, 1), ("not c", 6, 0)]
    assert [rule.loss for rule in found] == pytest.approx([1000 - math.log(2), 0])
    found = audit_labels(alpha, np.array([[1, 0, 1], [1, 1, 0], [0, 0, 1]])).findings
    assert [(rule.rule, rule.examples) for rule in found] == [("not c", [0, 2]), ("a or b", [2])]


def test_a_projected_variable_may_take_either_value(write):
    alpha = semc.compile(write("a.cnf", "p cnf 2 2 / c p show 1 0 / 1 2 0 / 1 -2 0"))
    result = audit_labels(alpha, np.array([[1], [0]]))
    assert result.broken.tolist() == [1]
    assert [rule.broken for rule in result.findings] == [0, 0]


@pytest.fixture
def no_compile(monkeypatch):
    monkeypatch.setattr("semc.build.worker._take_worker", lambda: pytest.fail("it compiles"))


SUDOKU = """variables:
  - x[9, 9]: 1..9
constraints:
  rows: all(all_different(x[i, :]) for i in range(9))
  columns: all(all_different(x[:, j]) for j in range(9))
  boxes: all(all_different(x[3 * i:3 * i + 3, 3 * j:3 * j + 3]) for i in range(3) for j in range(3))
"""


def test_labels_of_a_sudoku_need_no_compile(write, no_compile):
    solved = np.array([[(3 * i + i // 3 + j) % 9 + 1 for j in range(9)] for i in range(9)])
    swapped, sparse, stuck = solved.copy(), solved.copy(), np.full((9, 9), -1)
    swapped[0, :2] = solved[0, 1::-1]
    sparse[::2] = -1
    stuck[0, 1:], stuck[5, 0] = solved[0, 1:], solved[0, 0]
    header = ",".join(f'"x[{i},{j}]"' for i in range(9) for j in range(9))
    rows = [",".join(map(str, grid.flat)) for grid in (solved, swapped, sparse, stuck)]
    result = audit(write("sudoku.yaml", SUDOKU), write("labels.csv", "\n".join([header, *rows])), "--json")
    assert json.loads(result.stdout)["violating_rows"] == [2, 4]
    assert {name: rule["examples"] for name, rule in by_rule(result).items() if rule["violations"]} == {
        "columns": [2]
    }
    assert json.loads(result.stdout)["conflicts"] == [{"row": 4, "rules": ["rows", "columns"]}]


VALUED = """variables:
  - sunny
  - colour: [red, green]
  - a[2]: 0..2
derived:
  - s: 0..4
constraints:
  total: s == a[0] + a[1]
  small: s < 4
  warm: colour == red -> sunny
  usually: {rule: s > 0, cost: 2}
"""


def test_an_audit_speaks_in_values_and_counts_soft_rules_apart(write, no_compile):
    source, header = write("a.yaml", VALUED), "sunny,colour,a[0],a[1]"
    result = audit(source, write("l.csv", f"{header} / 0,red,1,0 / 1,red,2,2 / 0,green,0,0"))
    assert result.exit_code == 1 and "2 of 3 rows" in result.stdout and "soft rule" in result.stdout
    assert "Row 2 breaks 'small', with s=4\n" in result.stdout
    assert "Row 1 breaks 'warm', with colour=red. True among its variables: none" in result.stdout
    result = audit(source, write("l.csv", f"{header} / 0,green,0,0 / 0,,0, / 1,red,1,1"), "--json")
    assert result.exit_code == 0 and "usually" not in by_rule(result)
    assert json.loads(result.stdout)["soft_rules"] == [
        {"rule": "usually", "line": 11, "violations": 1, "examples": [1]}
    ]
    result = audit(source, write("l.csv", f"{header},s / 0,green,1,2,2"))
    assert "Row 1 breaks 'total', with a=[1, 2], s=2\n" in result.stdout


def test_partial_labels_are_judged_as_enumeration_judges_them():
    rules = ["bio(t)", "p -> length(t) == x", 'at_most(1, v == "O" for v in t)', "x != 1 or not p"]
    theory = theory_with("p; x: 0..2; t[..3]: [O, B-X, I-X]", *rules)
    states, rng = every_state(theory.signature)[1], np.random.default_rng(0)
    labels = states[rng.integers(len(states), size=200)].astype(np.int8)
    for group in [(0,), *theory.signature.groups]:
        labels[np.ix_(rng.random(len(labels)) < 0.3, group)] = -1
    fits = ((labels[:, None] == states) | (labels[:, None] < 0)).all(axis=2)
    held, found = rules_hold(theory, states), audit_labels(theory, labels, examples=200)
    assert found.broken.tolist() == np.flatnonzero(~(fits & held.all(axis=0)).any(axis=1)).tolist()
    assert {finding.rule: finding.examples for finding in found.findings} == {
        rule.name: np.flatnonzero(~(fits & own).any(axis=1)).tolist()
        for rule, own in zip(theory.rules, held, strict=True)
    }


def test_one_hot_labels_with_two_values_are_named():
    found = audit_labels(theory_with("c: [red, blue]; p", "p"), np.array([[1, 1, 1], [0, 1, 1]]))
    assert found.broken.tolist() == [0] and found.findings[0].rule == "one of c=red to c=blue"


def test_the_loss_of_a_clause_under_a_softmax():
    logits = np.log([[0.2, 0.3, 0.5, 0.25 / 0.75]])
    groups = dict.fromkeys(range(3), (0, 1, 2))
    for clause, chance in (({1, 4}, 0.4), ({-1, 2}, 0.8), ({1, 3, -4}, 0.925), ({-1, -2}, 1)):
        assert _clause_loss(clause, logits, groups) == pytest.approx([-math.log(chance)])


def test_the_loss_of_a_rule_on_a_derived_variable_counts_its_definition():
    rules = ("s == a + b", "s < 2", "a != 0 or b != 0", "{rule: s == 1, cost: 1}")
    alpha = semc.compile(theory_with("a: 0..1; b: 0..1", *rules, more="derived:\n  - s: 0..2"))
    found = audit_predictions(alpha, np.log([[0.2, 0.8, 0.4, 0.6]]))
    assert [(rule.broken, np.exp(-rule.loss)) for rule in found.findings + found.soft] == [
        (broken, pytest.approx(chance)) for broken, chance in ((1, 0.52), (0, 0.92), (0, 1), (1, 0.44))
    ]


def test_an_artifact_with_values_takes_labels_and_probabilities(write, tmp_path):
    semc.compile(write("a.yaml", VALUED)).save(tmp_path / "a.semc")
    labels = write("l.csv", "sunny,colour,a[0],a[1] / 0,red,1,0 / 1,red,2,2 / 0,green,0,")
    assert json.loads(audit(tmp_path / "a.semc", labels, "--json").stdout)["violating_rows"] == [1, 2]
    probs = write("p.csv", "0.5,0.8,0.2,0.2,0.3,0.5,0.1,0.1,0.8")
    losses = {
        n: r["loss"] for n, r in by_rule(audit(tmp_path / "a.semc", "--probs", probs, "--json")).items()
    }
    assert losses == pytest.approx({"total": 0, "small": -math.log(0.6), "warm": -math.log(0.6)})


def test_predictions_may_be_shorter_than_their_sequence(tmp_path):
    source, probs = tmp_path / "tags.yaml", tmp_path / "probs.csv"
    source.write_text('variables:\n  - tag[..8]: [O, B, I]\nconstraints:\n  - regular(tag, "(O | B I*)*")\n')
    header = ",".join(f"tag[{position}]={value}" for position in range(2) for value in "OBI")
    probs.write_text(f"{header}\n.2,.3,.5,,,\n.6,.4,0,.5,0,.5\n")
    done = CliRunner().invoke(main, ["audit", str(source), "--probs", str(probs), "--json"])
    assert json.loads(done.stdout)["loss"] == pytest.approx(-(math.log(0.5) + math.log(0.7)) / 2)
