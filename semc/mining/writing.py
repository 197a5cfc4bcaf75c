"""The constraint file of a mining run."""

from __future__ import annotations

import math
import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import yaml

from semc.auditing.findings import soft_rules
from semc.errors import InputError
from semc.formats.language.document import read_yaml
from semc.formats.notes import counted
from semc.formats.tables.columns import Column
from semc.formats.tables.kinds import gathered
from semc.logic.formula import Formula, Implies, Or, Variable, conjuncts, fold, postorder
from semc.logic.signature import Declaration, Signature
from semc.logic.text import shorten, show
from semc.logic.theory import Rule, Theory
from semc.mining.vocabulary import Vocabulary
from semc.options import Options

if TYPE_CHECKING:
    from semc.mining.result import Mined, MinedRule

_WIDTH = 110
_PLAIN = re.compile(r"[A-Za-z_][\w ()<>=!+*/.,\"\[\]-]*(?<! )", re.ASCII)
_PLAIN_ITEM = re.compile(r"[A-Za-z_][\w/.-]*", re.ASCII)  # inside [...]
_YAML_WORDS = {"true", "false", "yes", "no", "on", "off", "null", "y", "n"}
_NEEDS_ITS_FILE = re.compile(r"\bhierarchy\s*\(|\.\.\.$")  # it includes another, or was cut short
_LONGEST_KEY = 200  # YAML's own limit is 1,024 characters


def yaml_text(mined: Mined, only_new: bool) -> str:
    known = mined.known
    lines = [*_comments(mined.summary()), *_declarations(known.signature)]
    rules = [] if only_new else list(_known_rules(known))
    if rules:
        rules = ["  # Known", *rules, "  # Mined"]
    rules += map(_mined_rule, mined.found)
    lines += ["constraints:", *rules] if rules else ["constraints: []"]
    scores = [] if only_new else list(_known_scores(known))
    lines += ["scores:", *scores] if scores else []
    if mined.left_out:
        lines += ["", "# These hold too, but the constraint would not compile with them all:"]
        lines += ["#" + _mined_rule(rule) for rule in mined.left_out]
    if mined.constant:
        lines += ["", *_comments([f"Never change, and so are left free: {', '.join(mined.constant)}"])]
    text = "\n".join(lines) + "\n"
    if not only_new and (known.rules or known.scores):
        _require_readable(text)
    return text


def _comments(sentences: list[str]) -> Iterator[str]:
    for sentence in sentences:
        printable = "".join(character if character.isprintable() else " " for character in sentence)
        yield from textwrap.wrap(printable, _WIDTH, initial_indent="# ", subsequent_indent="# ")


def _scalar(text: str, plain: re.Pattern[str] = _PLAIN) -> str:
    if plain.fullmatch(text) and text.lower() not in _YAML_WORDS:
        return text
    if text.isprintable():
        return "'" + text.replace("'", "''") + "'"
    return yaml.safe_dump(text, default_style='"', width=math.inf).rstrip("\n")


def _declarations(signature: Signature) -> Iterator[str]:
    outputs, declarations = len(signature.outputs), list(signature.declarations.values())
    hidden = [
        found._replace(start=found.start + signature.compiled)
        for found in signature.hidden_declarations.values()
    ]
    lengths = {name: found.shape[0] for name, found in signature.sequences.items()}
    for role, start, stop in (
        ("variables", 0, outputs),
        ("derived", outputs, signature.visible),
        ("hidden", signature.compiled, len(signature.names)),
    ):
        items = []
        for name, shape, values in gathered(list(_columns(signature, start, stop, declarations + hidden))):
            if not shape and re.fullmatch(r".+\[[-\d\s,.]*\]", name):
                raise InputError(
                    f"in a constraint file, the name {name!r} would declare an array: rename the column, or "
                    "give all of that array's columns, in order from 0"
                )
            sizes = f"[..{lengths[name]}]" if name in lengths else str(list(shape)) * bool(shape)
            items.append(_scalar(name + sizes, _PLAIN_ITEM if not shape else _PLAIN))
            if isinstance(values, range):
                items[-1] += f": {values[0]}..{values[-1]}"
            elif values:
                items[-1] += f": [{', '.join(_scalar(value, _PLAIN_ITEM) for value in values)}]"
        if items:
            yield from _listed(role, items)


def _columns(
    signature: Signature, start: int, stop: int, declarations: list[Declaration]
) -> Iterator[Column]:
    values = {group[0]: found.values for found in declarations for group in found.groups}
    while start < stop:
        own = values.get(start)
        name = signature.names[start].removesuffix(f"={own[0]}") if own else signature.names[start]
        yield Column(name, values=own)
        start += len(own) if own else 1


def _listed(role: str, items: list[str]) -> Iterator[str]:
    """Many plain names share lines."""
    if any("[" in item or ":" in item for item in items):
        yield from (f"{role}:", *(f"  - {item}" for item in items))
        return
    line = f"{role}: [{items[0]}"
    for item in items[1:]:
        if len(line) + len(item) + 3 > _WIDTH:
            yield line + ","
            line = f"  {item}"
        else:
            line += f", {item}"
    yield line + "]"


def _entry(name: str, text: str, cost: float | None = None, is_fixed: bool = False) -> str:
    body = _scalar(text)
    if cost is not None:
        body = f"{{rule: {_scalar(text, _PLAIN_ITEM)}, cost: {cost!r}{', fixed: true' * is_fixed}}}"
    return f"  - {_scalar(name)}: {body}" if 0 < len(name) <= _LONGEST_KEY else f"  - {body}"


def _mined_rule(rule: MinedRule) -> str:
    exceptions = f", {counted(rule.exceptions, 'exception')}" if rule.exceptions else ""
    return f"{_entry(rule.name, rule.text, rule.cost)}  # support {rule.support:,}{exceptions}"


def _known_rules(known: Theory) -> Iterator[str]:
    words, signature = Vocabulary(known.signature), known.signature
    for clause in known.clauses:
        literals = [words.named(signature.names[abs(x) - 1], x > 0) for x in clause]
        if len(clause) == 2 and clause[0] < 0 < clause[1]:
            yield _entry("", _text(Implies([words.named(signature.names[-clause[0] - 1]), literals[1]])))
        else:
            yield _entry("", _text(Or(literals)))
    for group in signature.softmax:
        yield _entry("", _text(words.count(group, 1, 1)))
    names = set[str]()
    for rule in known.rules:
        is_named = rule.name not in names and rule.name != shorten(rule.text)
        names.add(rule.name)
        texts = _texts_of(rule, words)
        yield from (_entry(rule.name if is_named and len(texts) == 1 else "", text) for text in texts)
    for rule in soft_rules(known):
        score = signature.scores[rule.name]
        texts = _texts_of(rule, words)
        text = texts[0] if len(texts) == 1 else f"all({', '.join(texts)})"
        yield _entry(rule.name, text, -score.default[0], score.is_fixed)


def _texts_of(rule: Rule, words: Vocabulary) -> list[str]:
    """As it was written, if that can stand alone, and else spelt out."""
    if rule.text and not _NEEDS_ITS_FILE.search(rule.text) and not _has_graph(rule.formula):
        return [rule.text]

    def respelt(formula: Formula, args: list[Formula]) -> Formula:
        return words.named(formula.name) if isinstance(formula, Variable) else formula.with_args(args)

    return list(map(_text, fold(conjuncts(rule.formula), respelt))) or ["true"]


def _has_graph(formula: Formula) -> bool:
    """Its text may name one of the file's `graphs`."""
    return any(hasattr(part, "graph") for part in postorder([formula]))


def _known_scores(known: Theory) -> Iterator[str]:
    for name, score in known.signature.scores.items():
        if not score.is_cost:
            weights = np.reshape(score.default, score.shape).tolist()
            text = known.scores[name].text
            formula = text if text.startswith("[") else _scalar(text, _PLAIN_ITEM)
            fixed = ", fixed: true" * score.is_fixed
            yield f"  {_scalar(name)}: {{formula: {formula}, weight: {weights}{fixed}}}"


def _text(formula: Formula) -> str:
    return show(formula, sys.maxsize)


def _require_readable(text: str) -> None:
    try:
        read_yaml(text, Path("the result"), Options())
    except InputError as error:
        raise InputError(
            f"the known constraint cannot be copied into one file ({error}): write the mined rules alone, "
            "with --only-new or only_new=True, and paste them into its source"
        ) from None
