"""Each way of judging a graph rule, against the oracle's walk."""

import itertools

import numpy as np
import oracle
from hypothesis import given, settings
from hypothesis import strategies as st

from semc.compiler.diagrams import diagram_of
from semc.logic.evaluate import formulas_hold
from semc.logic.expand import expanded
from semc.logic.formula import FALSE, TRUE, Variable, postorder
from semc.logic.graph_rules import GraphRule

RULES = oracle.graph_rules(
    lambda index: st.sampled_from([*[Variable(str(index))] * 5, FALSE, TRUE]), most_nodes=6, most_edges=8
).filter(lambda rule: sum(isinstance(arg, Variable) for arg in rule.args) <= 10)
MANY = settings(max_examples=max(150, settings.default.max_examples))


def enumerated(rule):
    """The values of the arguments in every state, and whether the rule holds in it."""
    options = ([0] if arg is FALSE else [1] if arg is TRUE else [0, 1] for arg in rule.args)
    states = list(itertools.product(*options))
    return states, [oracle.graph_rule_holds(type(rule), rule.graph, state) for state in states]


def truths(formulas, states):
    return formulas_hold(formulas, {str(i): i for i in range(len(states[0]))}, np.array(states, bool))


def accepts(diagram, args):
    node = diagram.root
    while node > 1:
        (argument,), children = diagram.decisions[node - 2]
        node = children[args[argument]]
    return bool(node)


@MANY
@given(RULES, st.data())
def test_the_diagram_in_any_order_the_evaluator_and_the_gates_all_agree_with_a_walk(rule, data):
    states, holds = enumerated(rule)
    diagram = diagram_of(rule, data.draw(st.permutations(range(len(rule.args)))))
    assert [accepts(diagram, state) for state in states] == holds
    assert truths([rule, expanded(rule)], states).tolist() == [holds, holds]


@MANY
@given(RULES)
def test_what_a_rule_implies_holds_wherever_it_does(rule):
    states, holds = enumerated(rule)
    implied = rule.implied()
    assert truths(implied, states)[:, holds].all()
    assert not any(isinstance(part, GraphRule) for part in postorder(implied))
