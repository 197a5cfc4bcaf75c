"""The keys `constraints` and `scores` of a constraint file, before their formulas are read."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from semc.errors import suggestion
from semc.formats.language.yaml_tree import COLON_ADVICE, Document, Entry

_FORMULA_KEYS = ("formula", "score", "rule")
_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}
_SOFT_RULE = "a soft rule is written {rule: 'a -> b', cost: 2}"
_SCORE = "a score with a weight is written {formula: 'a and b', weight: 0.5}"


@dataclass(slots=True)
class Statement:
    kind: Literal["rule", "soft rule", "score"]
    name: Entry | None
    formula: Entry  # for a score, it may be a list of formulas
    weight: Entry | None = None  # or cost
    is_fixed: bool = False


def rule_statements(document: Document, section: Entry) -> Iterator[Statement]:
    named = set()
    for item in section.items if section.kind == "list" else [section]:
        if item.kind != "mapping":
            yield Statement("rule", None, item)
            continue
        fields = document.mapping(item, "rules")
        # A hard rule may be named `cost` too, but is never a number.
        if "cost" in fields and _number(fields["cost"][1].text) is not None:
            yield _soft_rule(document, None, item)
            continue
        for name, (key, entry) in fields.items():
            if name.count("[") > name.count("]") or name.count('"') % 2:
                raise document.locate(key, len(name)).error(COLON_ADVICE)
            if name in named:
                raise document.place(key).error(f"two rules are named {name!r}")
            named.add(name)
            yield (
                _soft_rule(document, key, entry) if entry.kind == "mapping" else Statement("rule", key, entry)
            )


def score_statements(document: Document, section: Entry) -> Iterator[Statement]:
    for item in section.items if section.kind == "list" else [section]:
        for key, entry in document.mapping(
            item, "a name for each score, as in 'step: transitions(tag)'"
        ).values():
            if entry.kind != "mapping":
                yield Statement("score", key, entry)
                continue
            fields = fields_of(document, entry, (*_FORMULA_KEYS, "weight", "fixed"), _SCORE)
            formulas = [fields[name] for name in _FORMULA_KEYS if name in fields]
            if len(formulas) != 1:
                raise document.place(entry).error(f"expected one formula: {_SCORE}")
            yield Statement("score", key, formulas[0], fields.get("weight"), _is_fixed(document, fields))


def _soft_rule(document: Document, name: Entry | None, entry: Entry) -> Statement:
    fields = fields_of(document, entry, ("rule", "cost", "fixed"), _SOFT_RULE)
    for needed in ("rule", "cost"):
        if needed not in fields:
            raise document.place(entry).error(f"no {needed!r}: {_SOFT_RULE}")
    return Statement("soft rule", name, fields["rule"], fields["cost"], _is_fixed(document, fields))


def fields_of(document: Document, entry: Entry, known: tuple[str, ...], example: str) -> dict[str, Entry]:
    fields = document.mapping(entry, example)
    for name, (key, value) in fields.items():
        if name not in known:
            if value.kind == "text" and not value.text:
                raise document.place(key).error(
                    "inside {...}, YAML ends a value at a comma: quote the formula"
                )
            raise document.place(key).error(
                f"unknown key {name!r}{suggestion(name, known) or f': {example}'}"
            )
    return {name: value for name, (_, value) in fields.items()}


def _is_fixed(document: Document, fields: dict[str, Entry]) -> bool:
    return "fixed" in fields and truth_of(document, fields["fixed"])


def truth_of(document: Document, entry: Entry) -> bool:
    if (text := entry.text.lower()) not in _TRUTHS:
        raise document.place(entry).error("expected true or false")
    return _TRUTHS[text]


def numbers_in(document: Document, entry: Entry) -> Any:
    """A number, or nested lists of them."""
    if entry.kind == "list":
        return [numbers_in(document, item) for item in entry.items]
    if (number := _number(document.text(entry, "a number"))) is None:
        raise document.place(entry).error(f"expected a number, such as 2 or -0.5, and found {entry.text!r}")
    return number


def _number(text: str) -> float | None:
    try:
        return float(text.lower().replace(".inf", "inf"))
    except ValueError:
        return None
