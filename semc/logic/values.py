"""The functions of the language on variables with several values."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any

from semc import limits
from semc.errors import InputError
from semc.logic.arguments import as_given, flatten
from semc.logic.choices import Cases, Choice
from semc.logic.comparisons import as_term, compare
from semc.logic.declarations import Array, end_of, is_cell
from semc.logic.formula import And, Formula, as_written, negation
from semc.logic.linear import bounded
from semc.logic.normalise import form_of
from semc.logic.structured import Table
from semc.logic.terms import Expression, Number, Term, Total, check_digits, kind_of, small_integer
from semc.logic.text import domain_text
from semc.logic.written import written_call


def total(*items: Any) -> Expression:
    """The sum of formulas, integer variables and numbers. A position past its sequence's end adds 0."""
    given = as_given(items)
    result = Total(*((1, as_term(item)) for item in flatten(given)))
    result.written = written_call("sum", *given)
    return result


def number(digits: Any, base: int | None = None) -> Expression:
    """Digits as one number, the most significant first. The base is that of their domain: 2 for Booleans."""
    if isinstance(digits, Array) and digits.origin.is_sequence and digits.is_whole:
        raise InputError(f"number needs a fixed count of digits, and {digits.name} is a sequence: slice it")
    if isinstance(digits, Array) and len(digits.shape) > 1:
        raise InputError(f"number needs one row of digits, and {digits!r} has shape {list(digits.shape)}")
    [given] = as_given([digits])
    listed = flatten(given)
    bases = {_base_of(digit) for digit in listed}
    if not bases:
        raise InputError("number needs at least one digit")
    chosen = max(bases) if base is None else small_integer(base)
    if chosen < max(2, *bases):
        raise InputError(f"a digit reaches {max(bases) - 1}, so the base must be at least {max(2, *bases)}")
    check_digits((len(listed) - 1) * math.log2(chosen))
    result = Number(listed, chosen)
    result.written = written_call("number", given, *([] if base is None else [chosen]))
    return result


def _base_of(digit: Any) -> int:
    if isinstance(digit, Formula):
        return 2
    if isinstance(digit, Choice) and digit.numbers is not None and min(digit.numbers) >= 0:
        return max(digit.numbers) + 1
    raise InputError(f"a digit is an integer variable or a Boolean, and this is {kind_of(digit)}")


def as_choice(variable: Any, function: str) -> Choice:
    """A Boolean is the choice between 0 and 1."""
    if isinstance(variable, Choice):
        return variable
    if not isinstance(variable, Formula):
        raise InputError(f"{function} needs variables, and this is {kind_of(variable)}")
    name, end = (variable.name, end_of(variable)) if is_cell(variable) else (repr(variable), None)
    is_false = negation(variable) if end is None else ~variable & ~end
    return Choice(name, range(2), Cases((is_false, variable), end))


def all_different(*items: Any) -> Formula:
    """No two of the variables or expressions are equal. Positions past the end of a sequence are left out."""
    given = as_given(items)
    listed = [_comparable(item) for item in flatten(given)]
    holders: dict[str, list[Formula]] = defaultdict(list)  # for each value, who has it
    is_complete = True
    for item in listed:
        if (found := _tests_by_value(item)) is None:
            limits.EXPANSION.check(len(listed) * sum(getattr(each, "size", 1) for each in listed))
            rules = [negation(compare(a, "==", b, strict=False)) for a, b in combinations(listed, 2)]
            break
        cases, indices = found
        is_complete &= cases.end is None
        for value, own in indices.items():
            holders[value].append(cases.any_of(own))
    else:
        # With as many values as variables, each value is taken: saying so prunes the search.
        least = int(is_complete and len(holders) == len(listed))
        rules = [bounded(tests, [1] * len(tests), least, 1) for tests in holders.values()]
    return as_written(And(rules), written_call("all_different", *given))


def _comparable(item: Any) -> Term | int | str:
    """Past its end, a sequence of Booleans holds no value here, where a sum would count 0."""
    if is_cell(item) and end_of(item) is not None:
        return as_choice(item, "all_different")
    return item if isinstance(item, str) else as_term(item)


def _tests_by_value(item: Term | int | str) -> tuple[Cases, dict[str, list[int]]] | None:
    """For what depends on one variable: its cases, and those in which it takes each value."""
    values: Sequence[Any]
    if isinstance(item, Choice):
        cases, values = item.cases, item.values
    elif isinstance(item, Term) and (only := (form := form_of(item)).only_cases()) and not form.unused:
        cases, values = only
    else:
        return None
    indices = defaultdict(list)
    for index, value in enumerate(values):
        indices[str(value)].append(index)
    return cases, indices


def table(variables: Any, rows: Iterable[Iterable[Any]]) -> Formula:
    """The variables' values are one of the rows. A Boolean's are 0 and 1, or false and true."""
    [given] = as_given([variables])
    choices = [as_choice(variable, "table") for variable in flatten(given)]
    if not choices or isinstance(rows, str) or not isinstance(rows, Iterable):
        raise InputError("table takes variables and a list of rows, as in table([x, y], [[0, 1], [1, 2]])")
    listed = []
    for row in rows:
        listed.append(flatten(row))
        limits.EXPANSION.check(len(listed) * len(choices))
    indices = []
    for position, row in enumerate(listed):
        if len(row) != len(choices):
            names = domain_text(tuple(choice.name for choice in choices))
            raise InputError(f"row {position} of the table has {len(row)} values, for the variables {names}")
        indices.append(tuple(map(Choice.index_of, choices, row)))
    args = [test for choice in choices for test in choice.cases.tests]
    formula = Table(args, tuple(len(choice.values) for choice in choices), tuple(sorted(set(indices))))
    return as_written(formula, written_call("table", given, listed))
