"""Trying orders under a budget, and sweeping in one of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from semc.circuit.circuit import FALSE, Circuit
from semc.compiler.algebra import OverBudgetError, build_formula
from semc.compiler.alignment import Columns
from semc.compiler.effort import Effort
from semc.compiler.lowered import Leaf, lowered
from semc.compiler.machines.frontier import nodes_at, unroll
from semc.compiler.sweep.layers import Layers
from semc.compiler.sweep.mdd import Level, Mdd
from semc.compiler.sweep.product import Product, score_diagrams
from semc.compiler.sweep.roles import is_determined, projected
from semc.logic.formula import And, Formula, Not, Or
from semc.logic.theory import Theory

# Work is counted in children of diagram nodes, about a microsecond each.
_BASE_WORK = 1_000_000
_WORK_PER_COLUMN = 400
_GROWTH = 8  # of the budget, from one round of attempts to the next
_MOST_WORK = 200_000_000
_TRIFLING_WORK = 20_000


class Swept(NamedTuple):
    circuit: Circuit  # smooth, and with its marks
    is_determined: bool  # proved: the outputs determine the derived variables
    work: int


def compile_sweep(
    theory: Theory, orders: Sequence[list[Columns]], persists: bool, effort: Effort
) -> Swept | None:
    """The smallest circuit over the orders, best first. Unless it `persists`, each is tried once."""
    orders = [order for index, order in enumerate(orders) if order not in orders[:index]]
    formula = _hard_formula(theory)
    budget = _BASE_WORK + _WORK_PER_COLUMN * len(theory.columns)
    while True:
        best = None
        for number, order in enumerate(orders, 1):
            effort.describe(f"order {number}")
            # A much better order is also a much quicker one.
            allowed = budget if best is None else max(_TRIFLING_WORK, best.work // 4)
            try:
                swept = _sweep(theory, formula, order, allowed, effort)
            except OverBudgetError:
                continue
            if best is None or swept.circuit.edges < best.circuit.edges:
                best = swept
        if best or not persists or budget >= _MOST_WORK:
            return best
        budget = min(_GROWTH * budget, _MOST_WORK)


def _hard_formula(theory: Theory) -> Formula:
    """All that must hold, but for each variable having one value, which no diagram can break."""
    groups = len(theory.signature.groups) + len(theory.signature.hidden_groups)
    one_value = set(map(id, theory.domain_rules[:groups]))
    rules = lowered([rule.formula for rule in theory.hard_rules if id(rule) not in one_value], theory.columns)
    clauses = (Or(Leaf(2 * x) if x > 0 else Not([Leaf(-2 * x)]) for x in clause) for clause in theory.clauses)
    return And([*rules, *clauses])


def _sweep(theory: Theory, formula: Formula, order: list[Columns], budget: int, effort: Effort) -> Swept:
    signature = theory.signature
    groups = {*signature.groups, *signature.hidden_groups}
    mdd = Mdd([Level(columns, columns not in groups) for columns in order], budget, effort)
    hidden = {level for level, columns in enumerate(order) if columns[0] >= signature.compiled}
    derived = {
        level
        for level, (first, *_) in enumerate(order)
        if len(signature.outputs) <= first < signature.visible
    }

    root = mdd.spelt_out(build_formula(mdd, formula, mdd.position))
    if hidden:
        root = projected(mdd, root, hidden)
    determined = not derived or is_determined(mdd, root, derived, _BASE_WORK + mdd.work)
    circuit = _circuit_of(mdd, Product(mdd, root, score_diagrams(mdd, theory)), hidden)
    return Swept(circuit, determined, mdd.work)


def _circuit_of(mdd: Mdd, product: Product, hidden: set[int]) -> Circuit:
    shown = [
        column for number, level in enumerate(mdd.levels) if number not in hidden for column in level.columns
    ]
    layers = Layers(len(shown))
    if product.start[0] == mdd.false:
        return layers.circuit(FALSE, shown)
    targets, accepted = unroll(product, mdd.bottom, lambda states: None)  # the product counts its own work
    nodes = accepted.astype(np.int32)
    for level in reversed(range(mdd.bottom)):
        children, marks = nodes_at(targets.pop(), nodes), product.edge_marks.pop()
        if level in hidden:
            nodes = children[:, 0]  # nothing reads it any more
            continue
        tests = layers.tests(mdd.levels[level])
        for weights in product.value_marks[level]:
            tests = layers.marked(tests, weights)
        nodes = layers.decide(tests, children, marks)
    for weight in product.constant_marks:
        nodes = layers.marked(nodes, np.array([weight], np.int32))
    return layers.circuit(int(nodes[0]), shown)
