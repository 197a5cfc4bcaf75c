"""The decision diagram of each rule that is more than a connective."""

from collections.abc import Sequence
from functools import cache

from semc import limits
from semc.compiler.machines.diagram import Check, Diagram
from semc.compiler.machines.frontier import diagram_from
from semc.compiler.machines.graphs import graph_diagram
from semc.compiler.machines.lookups import automaton_machine, table_machine
from semc.compiler.machines.sums import Target, sum_diagram
from semc.logic.formula import Linear
from semc.logic.graph_rules import GraphRule
from semc.logic.structured import Arithmetic, Regular, Structured, Table


def diagram_of(
    formula: Linear | GraphRule | Structured, order: Sequence[int], check: Check | None = None
) -> Diagram:
    """The diagram that tests the arguments in the given order, as far as the rule leaves that open."""
    check = check or limits.DIAGRAM_NODES.check
    if isinstance(formula, GraphRule):
        return graph_diagram(formula, order, check)
    if isinstance(formula, Linear):
        weights, low, high = formula.bounds
        return sum_diagram(weights, Target(low, high), [(argument,) for argument in order], check)

    blocks = list(map(tuple, formula.blocks(range(len(formula.args)))))
    if isinstance(formula, Regular):
        return diagram_from(automaton_machine(formula.automaton, len(blocks)), blocks, check)
    block_of = [number for number, block in enumerate(blocks) for _ in block]
    block_order = list(dict.fromkeys(block_of[argument] for argument in order))
    inputs = [blocks[number] for number in block_order]
    if isinstance(formula, Table):
        return diagram_from(table_machine(formula, block_order), inputs, check)
    assert isinstance(formula, Arithmetic)
    target = Target(formula.low, formula.high, formula.modulus)
    return sum_diagram(_weights_of(formula), target, inputs, check)


def _weights_of(formula: Arithmetic) -> list[int]:
    power = cache(formula.base.__pow__)
    return [value * power(addend.place) for addend in formula.addends for value in addend.values]
