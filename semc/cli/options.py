"""Options that several commands share."""

import functools
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from semc.cli.guard import command_files
from semc.files import read_bytes
from semc.formats.tables.options import TableOptions, separator_named
from semc.options import HIERARCHY_LAYOUTS

PATH = click.Path(path_type=Path)


class Amount(click.FloatRange):
    """Click's own range lets NaN through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail(f"{value!r} is not a number", param, ctx)
        return number


def together[F: Callable[..., Any]](*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def _bytes(context: click.Context, parameter: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d+\.?\d*)\s*([kmgt]?)i?b?", text.strip().lower())
    if not match or not float(match[1]):
        raise click.BadParameter(f"{text!r} is not a size such as 512M or 4G")
    return max(1, int(float(match[1]) * 1024 ** " kmgt".index(match[2] or " ")))


def _variables(
    context: click.Context, parameter: click.Parameter, text: str | None
) -> int | tuple[str, ...] | None:
    if text is None or text.isdecimal():
        return None if text is None else int(text)
    if text.startswith("@"):
        command_files().reads(Path(text[1:]))
        names = read_bytes(Path(text[1:])).decode("utf-8-sig", "replace").splitlines()
    else:
        names = split_names(text)
    return tuple(name.strip() for name in names if name.strip())


def split_names(text: str) -> list[str]:
    """At the commas that are not inside an index, as in `rank[0,1]`."""
    return [name.strip() for name in re.split(r",(?![^\[]*\])", text)]


def table_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """How to read a table of text. The command gets them as one argument, `table`."""

    @click.option("--header/--no-header", default=None, help="Table: whether a row names the columns.")
    @click.option("--separator", metavar="CHARACTER|tab|space", help="Table: what stands between cells.")
    @click.option("--quotes/--no-quotes", default=None, help='Table: whether "..." encloses a cell.')
    @click.option("--skip-empty-rows", is_flag=True, help="Table: do not count rows whose cells are empty.")
    @functools.wraps(command)
    def with_table(
        header: bool | None, separator: str | None, quotes: bool | None, skip_empty_rows: bool, **others: Any
    ) -> Any:
        character = None if separator is None else separator_named(separator)
        return command(table=TableOptions(header, character, quotes, skip_empty_rows), **others)

    return with_table


lengths_option = click.option(
    "--lengths",
    multiple=True,
    metavar="[NAME=]N1,N2,...|FILE",
    help="The length of each row's sequence. A file has them in a column named `length`.",
)
budget_options = together(
    click.option("--timeout", type=Amount(0, min_open=True), metavar="SECONDS", help="Stop after this long."),
    click.option(
        "--max-memory", callback=_bytes, metavar="SIZE", help="Stop past this much memory.  [default: 8G]"
    ),
)
reading_options = together(
    click.option(
        "--variables",
        callback=_variables,
        metavar="COUNT|NAMES|@FILE",
        help="The columns in order; or the count or names that a file lacks.",
    ),
    click.option(
        "--ignore-header", is_flag=True, help="Accept a file that is shorter than its header declares."
    ),
    click.option(
        "--project/--no-project", default=None, help="DIMACS: whether only its listed variables are columns."
    ),
    click.option("--part-of", is_flag=True, help="OBO: a class also implies what it is part of."),
    click.option(
        "--layout",
        type=click.Choice(HIERARCHY_LAYOUTS),
        help="Hierarchy: a link in each row, a path in each row, or a column for each level.",
    ),
    click.option(
        "--child-column", metavar="NAME|NUMBER", help="Hierarchy: the children, paths or last level."
    ),
    click.option(
        "--parent-column", metavar="NAME|NUMBER", help="Hierarchy: the parents, or the first level."
    ),
    click.option("--header/--no-header", default=None, help="Hierarchy: whether a row names the columns."),
    click.option("--separator", metavar="CHARACTER|tab|space", help="Hierarchy: what stands between cells."),
    click.option("--path-separator", metavar="TEXT", help="Hierarchy: what stands between a path's classes."),
)
