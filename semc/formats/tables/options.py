"""What a user can state about a table of text. Importing it needs no NumPy."""

from typing import Any, NamedTuple

from semc.errors import InputError

_SEPARATOR_NAMES = {"tab": "\t", r"\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


class TableOptions(NamedTuple):
    """None leaves it to the file, and a file that can be read in two ways is then refused."""

    header: bool | None = None
    separator: str | None = None
    quotes: bool | None = None  # whether "..." encloses a cell, or is text like any other
    skip_empty_rows: bool = False

    def stated_values(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if value != self._field_defaults[name]}

    def stated(self) -> str:
        """The first option that is set, as the command line spells it."""
        name, value = next(iter(self.stated_values().items()))
        return f"--{'no-' if value is False else ''}{name.replace('_', '-')}"


UNSTATED = TableOptions()


def separator_named(text: str) -> str:
    separator = _SEPARATOR_NAMES.get(text.lower(), text)
    if len(separator) != 1 or not separator.isascii() or separator.isalnum() or separator in '"\r\n\0.+-':
        raise InputError(f"{text!r} cannot separate cells: write one sign such as ';', or tab or space")
    return separator
