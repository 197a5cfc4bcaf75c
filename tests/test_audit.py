import json
import math

import numpy as np
import pytest
from click.testing import CliRunner

import semc
from semc.audit import audit_labels, audit_predictions
from semc.cli.main import main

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
