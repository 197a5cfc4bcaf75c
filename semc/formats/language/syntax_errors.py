"""What to tell the author of a formula that does not parse."""

from lark import UnexpectedCharacters, UnexpectedToken

from semc.errors import InputError
from semc.formats.language.grammar import lark_parser
from semc.formats.language.syntax import Locate
from semc.logic.quoting import KEYWORDS
from semc.logic.text import shorten

EQUALS_ADVICE = "write == to compare, -> for 'implies' and <-> for 'if and only if'"
_ADVICE = {
    **dict.fromkeys("–—−“”‘’", "type a plain - or quote in its place"),
    "=": EQUALS_ADVICE,
    "<": "write <-> for 'if and only if'",
    ".": "numbers must be integers, and a name that holds a '.' needs quotes",
    "/": "write // to divide integers; a name that holds a '/' needs quotes",
    '"': "this quote is never closed",
    "'": "this quote is never closed",
}


def syntax_error(text: str, locate: Locate) -> InputError:
    """A formula fails where its shape does, and this time Lark reports its own words and offsets."""
    try:
        lark_parser().parse(text)
    except UnexpectedCharacters as error:
        if text.startswith("<-", start := error.pos_in_stream or 0):
            return locate(start).error(_reversed_arrow(text[:start].strip(), text[start + 2 :].strip()))
        advice = _ADVICE.get(error.char, "a name that holds it needs quotes")
        return locate(start).error(f"unexpected {error.char!r}: {advice}")
    except UnexpectedToken as error:
        offset = len(text) if error.token.type == "$END" else error.token.start_pos or 0
        return locate(offset).error(_cause(error, text))
    raise AssertionError(f"{text!r} parses, and its shape does not")


def _reversed_arrow(conclusion: str, premise: str) -> str:
    sides = (premise.lstrip("- "), conclusion)
    is_whole = all(side and side.count("(") == side.count(")") and "<-" not in side for side in sides)
    turned = shorten(" -> ".join(sides)) if is_whole else "premise -> conclusion"
    return f"there is no arrow <-: write {turned}, or put a space after < to compare with a negative term"


def _cause(error: UnexpectedToken, text: str) -> str:
    token = error.token
    if token.type == "$END":
        for opening, closing in ("()", "[]"):
            if text.count(opening) > text.count(closing):
                return f"the formula ends before its {opening!r} is closed"
        return "the formula ends too soon" if text.strip() else "expected a formula, and found nothing"
    if token.type == "EQUALS":
        return f"unexpected '=': {EQUALS_ADVICE}"
    if "NAME" in error.expected:
        advice = "; as a name, it needs quotes" if token in KEYWORDS else ""
        return f"expected a name, a number or '(', and found {str(token)!r}{advice}"
    if token.type == "NAME":
        if token.lower() in KEYWORDS:
            return f"expected an operator, and found {str(token)!r}; did you mean {token.lower()!r}?"
        return f"expected an operator, and found {str(token)!r}; a name that holds spaces needs quotes"
    return f"unexpected {str(token)!r}"
