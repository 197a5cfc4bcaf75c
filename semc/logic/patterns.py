"""Regular expressions whose letters are the values of a variable."""

from collections.abc import Iterable
from contextvars import ContextVar
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken

from semc.errors import InputError
from semc.forks import once
from semc.logic import automata
from semc.logic.automata import Fragment
from semc.logic.choices import Choice
from semc.logic.structured import Automaton

_GRAMMAR = r"""
?start: either
?either: in_turn ("|" in_turn)*
in_turn: item*
?item: atom | item REPEAT -> repeated
?atom: NAME -> value
    | "." -> anything
    | "[" NAME+ "]" -> listed
    | "[" "^" NAME+ "]" -> unlisted
    | "(" either ")"
NAME: /"[^"]*"|'[^']*'|[^\s|*+?.,^(){}\[\]"']([^\s|*+?.,(){}\[\]"']|\.(?=\w))*/
REPEAT: /[*+?]|\{\s*[0-9]{0,9}\s*(,\s*[0-9]{0,9}\s*)?\}/
%ignore /[\s,]+/
"""
_REPEATS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_CHOICE: ContextVar[Choice] = ContextVar("choice")  # whose pattern the one shared parser is reading


class PatternError(InputError):
    def __init__(self, cause: str, offset: int = 0) -> None:
        super().__init__(cause)
        self.offset = offset  # in the pattern


def automaton_of(pattern: str, choice: Choice) -> Automaton:
    """The minimal automaton over the indices of this variable's values."""
    reading = _CHOICE.set(choice)
    try:
        fragment: Any = _parser().parse(pattern)
    except UnexpectedCharacters as error:
        cause = f"unexpected {error.char!r} in the pattern; a value that holds it needs quotes"
        raise PatternError(cause, error.pos_in_stream or 0) from None
    except UnexpectedToken as error:
        if error.token.type == "$END":
            raise PatternError("the pattern ends before its bracket is closed", len(pattern)) from None
        raise PatternError(
            f"unexpected {str(error.token)!r} in the pattern", error.token.start_pos or 0
        ) from None
    finally:
        _CHOICE.reset(reading)
    return automata.determinised(fragment, len(choice.values))


@once
def _parser() -> Lark:
    """The fragments are built as it reduces, so nothing recurses on a pattern's depth."""
    return Lark(_GRAMMAR, parser="lalr", lexer="basic", transformer=_Fragments())


class _Fragments(Transformer):
    def either(self, fragments: list[Fragment]) -> Fragment:
        return automata.either(fragments)

    def in_turn(self, fragments: list[Fragment]) -> Fragment:
        return fragments[0] if len(fragments) == 1 else automata.in_turn(fragments)

    def repeated(self, parts: list[Any]) -> Fragment:
        fragment, token = parts
        return automata.repeated(fragment, *_REPEATS.get(token) or _counts(token))

    def anything(self, _: list[Token]) -> Fragment:
        return automata.one_of(range(len(_CHOICE.get().values)))

    def listed(self, names: list[Token]) -> Fragment:
        return automata.one_of(self._indices(names))

    value = listed

    def unlisted(self, names: list[Token]) -> Fragment:
        return automata.one_of(set(range(len(_CHOICE.get().values))) - self._indices(names))

    def _indices(self, names: Iterable[Token]) -> set[int]:
        indices = set()
        for name in names:
            try:
                indices.add(_CHOICE.get().index_of(name[1:-1] if name[0] in "'\"" else str(name)))
            except InputError as error:
                raise PatternError(str(error), name.start_pos or 0) from None
        return indices


def _counts(token: Token) -> tuple[int, int | None]:
    """Of `{m}`, `{m,}`, `{,n}` or `{m,n}`."""
    fields = [field.strip() for field in token[1:-1].split(",")]
    least, most = int(fields[0] or 0), int(fields[-1]) if fields[-1] else None
    if not any(fields) or (most is not None and most < least):
        raise PatternError(
            f"expected {{m}}, {{m,}} or {{m,n}} with m <= n, and found {token}", token.start_pos or 0
        )
    return least, most
