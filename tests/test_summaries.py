"""The rules that a circuit proves by itself, and the count that spares a search, held to enumeration."""

import itertools

import numpy as np
import pytest
from valued import every_state, theory_with

import semc
from semc.logic.evaluate import formulas_hold, holds
from semc.proof import equivalence, jobs
from semc.proof.summaries import unproved

HUGE = 10**30
FAMILIES = {
    "x[5]": [
        *(f"{count}({k}, x)" for count in ("at_most", "at_least", "exactly") for k in (1, 2, 3)),
        "x[0] -> x[3]",
        "not x[1] or x[2] or not x[4]",
        "not x[2]",
        "at_most(1, x[0], not x[1], x[4])",
    ],
    "a[2]: 0..3; b: 0..6": [
        *(f"number(a) {sign} 3 * b - {k}" for sign in ("<=", "==", ">") for k in (0, 1)),
        *(f"{HUGE} * a[0] + a[1] <= {HUGE} * b + {k}" for k in (0, 1)),
    ],
    "t[..4]: [x, y, z]": [
        f'regular(t, "{pattern}")'
        for pattern in ("x* y*", "y* x*", "(x | y)*", "(x y)*", "(x | y z*)*", "x (x | y | z)*", "x x y")
    ],
}


def verdicts(alpha, source):
    """Of the circuit, as if it were stored with that source."""
    return jobs.verify_circuit(lambda *progress: None, alpha.circuit, source, source)


@pytest.mark.parametrize("variables", FAMILIES)
def test_a_circuit_proves_just_the_rules_that_its_models_obey(variables):
    theories = [theory_with(variables, rule) for rule in FAMILIES[variables]]
    states, compiled = every_state(theories[0].signature)[1], [*map(semc.compile, theories)]
    for alpha, other in itertools.product(compiled, theories):
        ours, theirs = holds(alpha.theory, states), holds(other, states)
        is_proved = not unproved(alpha.circuit, [other.rules[0].formula], other.columns)
        assert is_proved == theirs[ours].all(), (alpha.theory.rules[0].text, other.rules[0].text)
        assert verdicts(alpha, other)["equivalent"] == ("proved" if (ours == theirs).all() else "refuted")


def test_an_automaton_is_never_read_out_of_order():
    """The circuit has the one word x y z, in each order of its positions."""
    theory = theory_with("t[3]: [x, y, z]", 'regular(t, "x y z")')
    alpha, states = semc.compile(theory), every_state(theory.signature)[1]
    rule, columns = theory.rules[0].formula, theory.columns
    blocks, seen = rule.blocks(rule.args), 0
    for order, word in itertools.product(itertools.permutations(range(3)), itertools.permutations("xyz")):
        other = theory_with("t[3]: [x, y, z]", f'regular(t, "{" ".join(word)}")').rules[0].formula
        other = other.with_args([arg for place in order for arg in blocks[place]])
        if not unproved(alpha.circuit, [other], columns):
            assert formulas_hold([other], columns, states)[0][holds(theory, states)].all()
            seen += 1
    assert seen


def adding(*rules, derived="s[3]: 0..9"):
    return theory_with("a[2]: 0..9; b: 0..9; p", *rules, more=f"derived:\n  - {derived}")


def test_a_definition_is_proved_without_a_search(monkeypatch):
    alpha = semc.compile(adding("number(a) + b == number(s)"))
    for module in (jobs, equivalence):
        monkeypatch.setattr(module, "only_in", None)
    assert set(verdicts(alpha, alpha.theory).values()) == {"proved"}


def test_a_circuit_that_lacks_one_input_of_a_definition_is_refuted():
    rule = "number(a) + b == number(s)"
    found = verdicts(semc.compile(adding(rule, "not (p and b == 7 and number(a) == 95)")), adding(rule))
    assert found["model_of"] == "source" and found["witness"] == {"a": [9, 5], "b": 7, "p": 1, "s": [1, 0, 2]}


def test_as_many_models_as_inputs_prove_nothing_without_a_definition():
    alpha = semc.compile(adding("s == b", derived="s: 0..9"))
    assert alpha.model_count == np.prod([100, 10, 2])
    assert verdicts(alpha, adding("s >= b", derived="s: 0..9"))["model_of"] == "source"
