"""Which options each format takes. An option is obeyed or refused, and never ignored."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from semc.artifact import is_artifact
from semc.errors import InputError, SemcError
from semc.formats import names
from semc.formats.stored import read_stored
from semc.options import TABLE_OPTIONS, Options, flag

_TAKEN = {  # by every format but an artifact, besides `variables`
    "dimacs": ("ignore_header", "project"),
    "nnf": ("ignore_header",),
    "sdd": ("ignore_header",),
    "obo": ("part_of",),
    "arff": ("layout",),
    "table": TABLE_OPTIONS,
    "yaml": ("part_of", *TABLE_OPTIONS),  # for the hierarchies that it includes
}
_PURPOSES = dict.fromkeys(TABLE_OPTIONS, "hierarchies in tables") | {
    "ignore_header": "DIMACS, .nnf and .sdd files",
    "project": "DIMACS files",
    "part_of": "OBO files",
    "variables": "source files",
}


def takes(file_format: str, option: str) -> bool:
    return option in _TAKEN.get(file_format, ()) or (option == "variables" and file_format != "artifact")


def refuse_inapplicable(file_formats: Iterable[str], options: Options, what: str) -> None:
    """Refuse an option that none of the formats takes."""
    distinct = set(file_formats)
    for option in options.for_reading():
        if not any(takes(file_format, option) for file_format in distinct):
            spelt, purpose = flag(option, options), _PURPOSES[option]
            raise InputError(f"{what}: {spelt} does not apply here: it is for {purpose}")


def narrowed(options: Options, file_format: str) -> Options:
    """Without the options that the format does not take."""
    unset = {name: getattr(Options, name) for name in options.for_reading() if not takes(file_format, name)}
    return replace(options, **unset)


def options_by_file(paths: Iterable[Path], options: Options) -> dict[Path, Options]:
    """For the files of one command: each gets the options that it takes, and some file must take each."""
    chosen = dict.fromkeys(paths, options)
    if not options.for_reading():
        return chosen
    known = {path: file_format for path in chosen if (file_format := _format_at(path))}
    if len(known) == len(chosen):
        what = str(next(iter(chosen))) + (f" and {len(chosen) - 1:,} more" if len(chosen) > 1 else "")
        refuse_inapplicable(known.values(), options, what)
    return chosen | {path: narrowed(options, file_format) for path, file_format in known.items()}


def _format_at(path: Path) -> str | None:
    """None for a file that is faulty, which its reader will report, or that can be read only once."""
    if is_artifact(path):
        return "artifact"
    if by_suffix := names.SOURCE_SUFFIXES.get(names.suffix(path)):
        return by_suffix
    with suppress(SemcError):
        if path.is_file():
            return names.source_format(path, read_stored(path).text)
    return None
