"""Names in the constraint language: which need quotes, and how any text goes into them."""

import re

KEYWORDS = frozenset({"not", "and", "xor", "or", "true", "false", "for", "in", "if"})
_PLAIN_NAME = re.compile(r"([^\W\d]\w*)(\[[0-9]+(,[0-9]+)*\])?")


def quoted(name: str) -> str:
    """In quotes only if it needs them."""
    plain = _PLAIN_NAME.fullmatch(name)
    return name if plain and plain[1] not in KEYWORDS else in_quotes(name)


def in_quotes(text: str) -> str:
    if '"' in text and "'" not in text:
        return f"'{text}'"
    return '"' + text.replace('"', '""') + '"'


def unquoted(word: str) -> str:
    return word[1:-1].replace(2 * word[0], word[0])
