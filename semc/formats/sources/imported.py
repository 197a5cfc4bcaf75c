"""What the readers of compiled circuits share."""

from itertools import pairwise

from semc.circuit.circuit import AND, Draft, literal_node
from semc.logic.formula import FALSE, TRUE, And, Or, Variable
from semc.logic.signature import Signature
from semc.logic.theory import Rule, Theory


def circuit_theory(draft: Draft, names: tuple[str, ...]) -> Theory:
    """A theory whose one rule is the circuit, read as a formula."""
    formulas = [FALSE, TRUE]
    for name in names:
        variable = Variable(name)
        formulas += [variable, ~variable]
    children, formula_of = draft.children.tolist(), formulas.__getitem__
    for kind, (start, stop) in zip(draft.kinds, pairwise(draft.starts), strict=True):
        formulas.append((And if kind == AND else Or)(map(formula_of, children[start:stop])))
    return Theory(Signature(names), rules=(Rule("the imported circuit", formulas[draft.root]),))


def leaf(word: str, variables: int) -> int:
    """The node of a literal as a file writes it."""
    literal = int(word)
    if not 0 < abs(literal) <= variables:
        raise IndexError(f"literal {literal} is not among the variables 1 to {variables}")
    return literal_node(literal)


def fault(error: KeyError | IndexError | ValueError, expected: str) -> str:
    """The cause of a line's failure: an unknown node, a number out of range, or its very form."""
    if isinstance(error, KeyError):
        return f"node {error.args[0]} is not defined on an earlier line"
    return str(error) if isinstance(error, IndexError) else f"expected {expected}"
