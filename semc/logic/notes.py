"""Notes on rules that are valid, and yet unlikely to mean what their author does."""

from semc.logic.formula import And, Formula, Iff, Implies, Linear, Not, Or, Variable, fold
from semc.logic.signature import end_name
from semc.logic.theory import Theory

Truth = bool | None  # None where it depends on other variables


def length_notes(theory: Theory) -> list[str]:
    """For each rule that fails unless a sequence has its whole declared length."""
    notes = []
    for name, sequence in theory.signature.sequences.items():
        size, width = sequence.shape[0], 1 if sequence.values is None else len(sequence.values)
        last_absent = dict.fromkeys(theory.signature.names[sequence.stop - width : sequence.stop], False)
        last_absent[end_name(name, size - 1)] = True
        truths = _truths([rule.formula for rule in theory.rules], last_absent)
        for rule, truth in zip(theory.rules, truths, strict=True):
            if truth is False and size > 1 and "length(" not in rule.text and "present(" not in rule.text:
                notes.append(
                    f"the rule `{rule.name}` holds only when {name} has all {size} positions, since no "
                    "test of a value holds past its end: to test only the positions that are there, write "
                    f"all(present(t) -> ... for t in {name})"
                )
    return notes


def _truths(formulas: list[Formula], known: dict[str, bool]) -> list[Truth]:
    def truth(formula: Formula, args: list[Truth]) -> Truth:
        match formula:
            case Variable(name):
                return known.get(name)
            case Not():
                return None if args[0] is None else not args[0]
            case And():
                return False if False in args else None if None in args else True
            case Or():
                return True if True in args else None if None in args else False
            case Implies() if args[0] is False or args[1] is True:
                return True
            case Implies() | Iff() if None not in args:
                return args[0] == args[1]
            case Linear((weights, low, _)):
                pairs = zip(weights, args, strict=True)
                most = sum(max(weight, 0) if arg is None else weight * arg for weight, arg in pairs)
                return False if most < low else None
        return None

    return fold(formulas, truth)
