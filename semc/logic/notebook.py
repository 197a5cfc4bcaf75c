"""A theory as HTML, for notebooks. All that users wrote is escaped."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from itertools import islice

from semc.logic.signature import Declaration, Signature
from semc.logic.text import domain_text, shorten, show
from semc.logic.theory import Theory

_MOST_ROWS = 30
_WIDEST_CELL = 300
Row = Sequence[str]


def theory_html(theory: Theory, sizes: Mapping[str, int | str]) -> str:
    """Its declarations, rules and scores, under a line of `sizes` such as {"edges": 120}."""
    line = ", ".join(
        f"{what}: {size if isinstance(size, str) else f'{size:,}'}" for what, size in sizes.items()
    )
    variables, scores = list(_variables(theory.signature)), list(_scores(theory))
    tables = [
        _table(("Variable", "Values", "Role"), variables, len(variables)),
        _table(("Name", "Rule"), _rules(theory), len(theory.rules) + len(theory.clauses)),
        _table(("Name", "Score or soft rule", "Weights"), scores, len(scores)),
    ]
    return f"<div><p><b>Constraint</b> {escape(line)}</p>{''.join(tables)}</div>"


def _table(header: Row, rows: Iterable[Row], count: int) -> str:
    if not count:
        return ""
    lines = ["".join(f'<th style="text-align:left">{title}</th>' for title in header)]
    for row in islice(rows, _MOST_ROWS):
        cells = (escape(shorten(cell, _WIDEST_CELL)) for cell in row)
        lines.append("".join(f'<td style="text-align:left"><code>{cell}</code></td>' for cell in cells))
    if count > _MOST_ROWS:
        lines.append(f'<td colspan="{len(header)}">and {count - _MOST_ROWS:,} more</td>')
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"


def _variables(signature: Signature) -> Iterator[Row]:
    yield from _declared(signature.outputs, 0, signature.declarations, "output")
    yield from _declared(signature.derived, len(signature.outputs), signature.declarations, "derived")
    yield from _declared(signature.hidden, 0, signature.hidden_declarations, "hidden")


def _declared(names: Row, first: int, declarations: Mapping[str, Declaration], role: str) -> Iterator[Row]:
    """The names are those of the columns from `first` on."""
    by_start = {found.start - first: (name, found) for name, found in declarations.items()}
    column = 0
    while column < len(names):
        name, found = by_start.get(column, (names[column], Declaration(first + column, ())))
        sizes = (".." if found.first_end is not None else "") + ", ".join(map(str, found.shape))
        values = "Boolean" if found.values is None else domain_text(found.values)
        yield f"{name}[{sizes}]" if sizes else name, values, role
        column = found.stop - first


def _rules(theory: Theory) -> Iterator[Row]:
    for rule in theory.rules:
        text = rule.text or show(rule.formula, _WIDEST_CELL)
        yield "" if rule.name == shorten(text) else rule.name, text
    for index in range(len(theory.clauses)):
        yield "", theory.clause_text(index)


def _scores(theory: Theory) -> Iterator[Row]:
    for name, score in theory.signature.scores.items():
        if score.is_cost:
            weights = f"cost {0.0 - score.default[0]:g}"
        else:
            weights = f"shape {list(score.shape)}" if score.shape else f"weight {score.default[0]:g}"
        yield name, theory.scores[name].text, weights + (", fixed" if score.is_fixed else "")
