"""Reading a source of any format. Each reader is imported when a file needs it."""

from dataclasses import replace
from pathlib import Path

from semc.errors import Place
from semc.formats.names import source_format
from semc.formats.sources.source import Source
from semc.formats.stored import read_stored
from semc.options import Options


def read_source(path: Path, options: Options) -> Source:
    text, sha256 = read_stored(path)
    if not text.strip():
        raise Place(str(path)).error("the file is empty")
    return replace(_read(source_format(path, text), text, path, options), sha256=sha256)


def _read(kind: str, text: str, path: Path, options: Options) -> Source:
    if kind == "dimacs":
        from semc.formats.sources.dimacs import read_dimacs

        return read_dimacs(text, str(path), options)
    if kind == "yaml":
        from semc.formats.language.document import read_yaml

        return read_yaml(text, path, options)
    if kind == "sdd":
        from semc.formats.sources.sdd import read_sdd

        return read_sdd(text, path, options)
    if kind == "nnf":
        from semc.formats.sources.nnf import read_nnf

        return read_nnf(text, str(path), options)
    if kind == "rules":
        from semc.formats.sources.pishield import read_rules

        return read_rules(text, str(path), options)
    from semc.formats.hierarchies.read import read_hierarchy

    return read_hierarchy(text, path, options)
