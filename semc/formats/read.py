"""Reading a source of any format. Each reader is imported when a file needs it."""

import re
from dataclasses import replace
from pathlib import Path

from semc.errors import Place
from semc.formats import names
from semc.formats.source import Source
from semc.formats.stored import read_stored
from semc.options import Options

_SNIFFED_CHARACTERS = 2**22
_SIGNS = {  # how a line starts in each format, surest first
    "dimacs": r"p[ \t]+\w*cnf\b",
    "arff": r"@relation\b",
    "obo": r"\[Term\]",
    "yaml": r"(variables|constraints)[ \t]*:",
    "sdd": r"sdd[ \t]+\d",
    "nnf": r"nnf[ \t]+\d|[oatf] 1 0[ \t]*$",
    "rules": r"(not[ \t]+)?y_\d|[-\w. \t]{1,80}:-",
    "csv": r"\"?(child|parent)\"?[ ]?[,;\t]",
}


def read_source(path: Path, options: Options) -> Source:
    text, sha256 = read_stored(path)
    if not text.strip():
        raise Place(str(path)).error("the file is empty")
    return replace(_read(source_format(path, text), text, path, options), sha256=sha256)


def source_format(path: Path, text: str) -> str:
    if known := names.SOURCE_SUFFIXES.get(names.suffix(path)):
        return known
    for kind, sign in _SIGNS.items():
        if re.search(rf"^[ \t]{{0,40}}(?:{sign})", text[:_SNIFFED_CHARACTERS], re.MULTILINE | re.IGNORECASE):
            return kind
    suffixes = ", ".join(suffix for suffix, kind in names.SOURCE_SUFFIXES.items() if kind)
    raise Place(str(path)).error(f"cannot tell this file's format: name it with one of {suffixes}")


def _read(kind: str, text: str, path: Path, options: Options) -> Source:
    if kind == "dimacs":
        from semc.formats.dimacs import read_dimacs

        return read_dimacs(text, str(path), options)
    if kind == "yaml":
        from semc.formats.yaml_source import read_yaml

        return read_yaml(text, path, options)
    if kind == "sdd":
        from semc.formats.sdd import read_sdd

        return read_sdd(text, path, options)
    if kind == "nnf":
        from semc.formats.nnf import read_nnf

        return read_nnf(text, str(path), options)
    if kind == "rules":
        from semc.formats.pishield import read_rules

        return read_rules(text, str(path), options)
    from semc.formats.hierarchies import read_hierarchy

    return read_hierarchy(kind, text, str(path), options)
