"""Formulas of one shape share a tree, and still have their own words and their own places."""

import gc
import json
import pickle
import random
import re
from pathlib import Path
from typing import NamedTuple

import pytest
from lark import UnexpectedInput

from semc.caches import keep_bytes
from semc.errors import InputError, Place
from semc.formats.language import grammar, parser
from semc.formats.language.document import read_yaml
from semc.formats.sources.read import read_source
from semc.logic.quoting import quoted
from semc.logic.text import show
from semc.options import Options

NAMES = ["a", "order", "notes", "x", "in2", "_if", "é", "Cream Cheese", "0", "it's", "not", "a -> b"]
HEAD = "variables:\n  - m[12]\n  - tag[..3]: [O, B]\n" + "".join(f"  - {name}\n" for name in NAMES)


def read(*formulas):
    text = HEAD + "constraints:\n" + "".join(f"  - ({formula})\n" for formula in formulas)
    return read_yaml(text, Path("a.yaml"), Options()).theory


def test_each_formula_keeps_its_own_words():
    choose = random.Random(0).choice
    words = [*map(quoted, NAMES), *(f"m[{index}]" for index in range(12))]
    forms = ["{} -> {}", "not {} or {} or {}", "exactly_one({}, {}, {})", "{} + 12*{} <= 7"]
    formulas = [choose(forms).format(*(choose(words) for _ in range(3))) for _ in range(300)]
    assert [show(rule.formula) for rule in read(*formulas).rules] == formulas


def test_a_shape_is_parsed_once():
    parse = parser.Parser().parse
    first, same, other = (parse(text, None) for text in ('a[1] or "b"', 'cd[23] or "e f"', "a[1] or b"))
    assert first.tree is same.tree is not other.tree
    assert same.words == ["cd", "23", '"e f"']


def test_a_tree_fitted_from_outlines_is_the_one_that_lark_gives_for_the_whole():
    generator, fitting = random.Random(0), parser.Parser()
    forms = [
        "(@)",
        "(@ or @)",
        "not (@)",
        "@ - 0*(@)",
        "x(@, x=@)",
        "x (@)",
        "x (@, @)",
        "(@)[0:(@)]",
        "(@))",
    ]
    forms += ["(@ for x, x in (@) if(@))", "[(@), @]", "(@) not in(@)", "(" * 13 + "@" + ")" * 13, "()"]

    def shape(depth):
        if not depth:
            return generator.choice(["x", "0", '""', "true"])
        return re.sub("@", lambda _: shape(generator.randrange(depth)), generator.choice(forms))

    valid = 0
    for text in (shape(3) for _ in range(400)):
        try:
            whole = parser.parsed_whole(text).tree
        except UnexpectedInput:
            with pytest.raises(InputError):
                fitting.parse(text, lambda offset: Place("a.yaml", 1, offset))
        else:
            assert fitting.parse(text, None).tree == whole
            valid += 1
    assert 200 < valid < 400


def test_lark_sees_few_texts_however_many_shapes_there_are(monkeypatch):
    seen, whole, choose = [], parser.parsed_whole, random.Random(0).choice
    monkeypatch.setattr(parser, "parsed_whole", lambda shape: seen.append(shape) or whole(shape))

    def nested(depth):
        return f"({nested(depth - 1)} {choose(['and', 'or', '->'])} {nested(depth - 1)})" if depth else "a"

    formulas = [nested(4) for _ in range(100)]
    assert len(read(*formulas).rules) == len(set(formulas)) == 100
    assert len(seen) < 10


@pytest.mark.parametrize(
    ("good", "bad", "culprit"),
    [
        ('"0" and m[1] -> a', '"Cream Cheese" and m[0011] -> missing', "missing"),
        ("m[1] or m[2] or a", "m[11] or m[12345] or order", "12345"),
        ("a + 1 // 1 <= 1", "order + 100 // 00 <= 1", "//"),
        ("a and any(a)", "order and any(notes = a)", "="),
        ("a or regular(tag, 'O')", "order or regular(tag, 'O B* Q')", "Q"),
        ("a or (a and (a))", "order or (notes and (missing or a))", "missing"),
        ("a or a", "order or notes 'a'", "'a'"),
    ],
)
def test_an_error_has_the_column_of_its_own_text(good, bad, culprit):
    line, column = HEAD.count("\n") + 3, len("  - (") + bad.index(culprit) + 1
    with pytest.raises(InputError, match=f"line {line}, column {column}:"):
        read(good, bad)


def test_the_parsers_tables_are_cached_and_a_damaged_entry_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("SEMC_CACHE_DIR", str(tmp_path))
    new_parser, text = grammar.lark_parser.__wrapped__.__wrapped__, "a -> not b[1]"
    tree = new_parser().parse(text)
    [entry] = (tmp_path / "parsers").iterdir()
    entry.write_bytes(damaged := entry.read_bytes()[:-9])
    assert new_parser().parse(text) == tree
    assert entry.read_bytes() != damaged
    monkeypatch.delattr(grammar, "keep_bytes")
    assert new_parser().parse(text) == tree


class _MakesFile(NamedTuple):
    path: Path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_nothing_in_the_cache_is_unpickled(tmp_path, monkeypatch):
    monkeypatch.setenv("SEMC_CACHE_DIR", str(tmp_path))
    new_parser, kept = grammar.lark_parser.__wrapped__.__wrapped__, []
    monkeypatch.setattr(grammar, "keep_bytes", lambda *entry: kept.append(entry))
    tree = new_parser().parse("a -> b")
    [(folder, key, tables)] = kept
    assert json.loads(tables)
    for planted in (pickle.dumps(_MakesFile(tmp_path / "made")), b"[]", b'{"data": {}, "memo": {}}'):
        keep_bytes(folder, key, planted)
        assert new_parser().parse("a -> b") == tree
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("is_enabled", [True, False])
def test_a_failed_read_leaves_the_collector_as_it_was(tmp_path, is_enabled):
    (path := tmp_path / "a.yaml").write_text("variables: [a]\nconstraints: [b]\n")
    (gc.enable if is_enabled else gc.disable)()
    try:
        with pytest.raises(InputError):
            read_source(path, Options())
        assert gc.isenabled() == is_enabled
    finally:
        gc.enable()
