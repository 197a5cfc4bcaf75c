"""What a file's name, or failing that its content, says about its format."""

import re
from pathlib import PurePath

from semc.errors import Place

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}  # suffix -> standard library module
SOURCE_SUFFIXES = {
    ".cnf": "dimacs",
    ".dimacs": "dimacs",
    ".yaml": "yaml",
    ".yml": "yaml",
    ".arff": "arff",
    ".obo": "obo",
    ".csv": "csv",
    ".tsv": "csv",
    ".sdd": "sdd",
    ".nnf": "nnf",
    ".txt": None,  # its content decides
}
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


def uncompressed(path: PurePath) -> PurePath:
    return path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path


def suffix(path: PurePath) -> str:
    """The suffix that tells the format, in lower case: `.cnf` for `a.CNF.gz`."""
    return uncompressed(path).suffix.lower()


def stem(path: PurePath) -> str:
    """The name without its format and compression: `a.b` for `a.b.cnf.gz`."""
    return uncompressed(path).stem


def is_source(path: PurePath) -> bool:
    """Whether compiling a folder should take this file."""
    return suffix(path) in SOURCE_SUFFIXES and not path.name.startswith(".")


def source_format(path: PurePath, text: str) -> str:
    if known := SOURCE_SUFFIXES.get(suffix(path)):
        return known
    for kind, sign in _SIGNS.items():
        if re.search(rf"^[ \t]{{0,40}}(?:{sign})", text[:_SNIFFED_CHARACTERS], re.MULTILINE | re.IGNORECASE):
            return kind
    suffixes = ", ".join(known for known, kind in SOURCE_SUFFIXES.items() if kind)
    raise Place(str(path)).error(f"cannot tell this file's format: name it with one of {suffixes}")
