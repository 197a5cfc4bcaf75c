"""Reading a source of any format. Each reader is imported when a file needs it."""

from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from semc.collector import collector_paused
from semc.errors import Place
from semc.forks import no_fork
from semc.formats import names
from semc.formats.applicable import refuse_inapplicable, takes
from semc.formats.sources.reorder import reordered
from semc.formats.sources.source import Source
from semc.formats.stored import read_stored
from semc.options import Options, flag

_READERS = {  # format -> module under semc.formats, function
    "dimacs": ("sources.dimacs", "read_dimacs"),
    "yaml": ("language.document", "read_yaml"),
    "sdd": ("sources.sdd", "read_sdd"),
    "nnf": ("sources.nnf", "read_nnf"),
    "pishield": ("sources.pishield", "read_pishield"),
    **dict.fromkeys(names.HIERARCHY_FORMATS, ("hierarchies.read", "read_hierarchy")),
}


def read_source(path: Path, options: Options) -> Source:
    text, sha256 = read_stored(path)
    file = str(path)
    if not text.strip():
        raise Place(file).error("the file is empty")
    file_format = names.source_format(path, text, options)
    refuse_inapplicable([file_format], options, file)
    with collector_paused():
        source = _reader(file_format)(text, path, options)
    wanted = options.variables
    if file_format == "yaml":
        source = replace(source, notes=source.notes + _unmatched_option_notes(source, options, file))
        if (
            source.includes
            and isinstance(wanted, tuple)
            and source.theory.signature.outputs[: len(wanted)] == wanted
        ):
            wanted = None  # it declared the variables, and included hierarchies may add their classes
    if wanted is not None:
        source = reordered(source, wanted, file)
    return replace(source, sha256=sha256)


def _reader(file_format: str) -> Callable[[str, Path, Options], Source]:
    module, function = _READERS[file_format]
    with no_fork():
        return getattr(import_module(f"semc.formats.{module}"), function)


def _unmatched_option_notes(source: Source, options: Options, file: str) -> tuple[str, ...]:
    """A YAML file hands options on to the hierarchies that it includes, and may include none."""
    included = {names.SOURCE_SUFFIXES.get(names.suffix(Path(name))) for name in source.includes}
    return tuple(
        f"{file}: {flag(option, options)} matched nothing, since no included hierarchy takes it"
        for option in options.for_reading()
        if option != "variables" and not any(known is None or takes(known, option) for known in included)
    )
