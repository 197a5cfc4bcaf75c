"""Lark's parser for grammar.lark.

Its tables take longer to make than most files do to read, and so are kept in the cache. They are kept as
JSON, since `Lark.save` writes a pickle, and loading one from a shared folder could run anything.
"""

import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import lark
from lark import Lark
from lark.grammar import Rule
from lark.lexer import TerminalDef

from semc.caches import cached_bytes, keep_bytes
from semc.forks import once


@once
def lark_parser() -> Lark:
    grammar = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    key = "json", grammar, lark.__version__, sys.version
    if stored := cached_bytes("parsers", key):
        with suppress(Exception):  # Lark does not say how it fails on tables that are not its own
            return _from_json(stored)
    # The contextual lexer would read `a order` as `a or der`.
    parser = Lark(grammar, parser="lalr", lexer="basic")
    keep_bytes("parsers", key, _as_json(parser))
    return parser


def _as_json(parser: Lark) -> bytes:
    """What `lark.tools.serialize` writes."""
    data, memo = parser.memo_serialize([TerminalDef, Rule])
    return json.dumps({"data": data, "memo": memo}, separators=(",", ":")).encode()


def _from_json(stored: bytes) -> Lark:
    """Given a dict, `Lark.load` unpickles nothing, and makes only its own classes of rules and terminals."""
    tables = json.loads(stored)
    table = tables["data"]["parser"]["parser"]
    table["tokens"] = _by_number(table["tokens"])
    table["states"] = {int(state): _by_number(actions) for state, actions in table["states"].items()}
    return Lark.load({"data": tables["data"], "memo": _by_number(tables["memo"])})


def _by_number(mapping: dict[str, Any]) -> dict[int, Any]:
    """JSON has made text of its keys."""
    return {int(key): value for key, value in mapping.items()}
