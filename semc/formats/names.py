"""What a file's name, or failing that its content, says about its format."""

import re
from pathlib import PurePath

from semc.errors import Place
from semc.options import Options

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}  # suffix -> standard library module
SOURCE_SUFFIXES = {
    ".cnf": "dimacs",
    ".dimacs": "dimacs",
    ".yaml": "yaml",
    ".yml": "yaml",
    ".arff": "arff",
    ".obo": "obo",
    ".csv": "table",
    ".tsv": "table",
    ".sdd": "sdd",
    ".nnf": "nnf",
    ".txt": None,  # its content decides
}
HIERARCHY_FORMATS = ("arff", "obo", "table")
_SNIFFED_CHARACTERS = 2**22
_CLAUSE = re.compile(r"^[ \t]*(-?[1-9]\d*[ \t]+){2,}0[ \t]*$", re.MULTILINE)
_CHILD_PARENT = re.compile(r'^[ \t]{0,40}"?(child|parent)"? ?[,;\t]', re.MULTILINE | re.IGNORECASE)
_TABLE_SUFFIXES = ("", ".txt", ".tab", ".dat", ".edges", ".edgelist", ".taxonomy", ".hierarchy")
_SIGNS = {  # how a line starts in each format, surest first
    "dimacs": r"p[ \t]+\w*cnf\b|h([ \t]+-?\d+)+[ \t]+0$",
    "arff": r"@relation\b",
    "obo": r"\[Term\]",
    "yaml": r"(variables|constraints)[ \t]*:",
    "sdd": r"sdd[ \t]+\d",
    "nnf": r"nnf[ \t]+\d|[oatf] 1 0[ \t]*$",
    "pishield": r"(not[ \t]+|ordering[ \t]+)?y_\d|[-\w. \t]{1,80}:-",
}


def uncompressed[P: PurePath](path: P) -> P:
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


def source_format(path: PurePath, text: str, options: Options | None = None) -> str:
    if known := SOURCE_SUFFIXES.get(suffix(path)):
        return known
    start = text[:_SNIFFED_CHARACTERS]
    for file_format, sign in _SIGNS.items():
        if re.search(rf"^[ \t]{{0,40}}(?:{sign})", start, re.MULTILINE | re.IGNORECASE):
            return file_format
    # A table has no sign of its own. Its reader refuses what holds no hierarchy.
    if (options and options.layout) or (suffix(path) in _TABLE_SUFFIXES and not _CLAUSE.search(start)):
        return "table"
    if _CHILD_PARENT.search(start):
        return "table"
    suffixes = ", ".join(known for known, file_format in SOURCE_SUFFIXES.items() if file_format)
    raise Place(str(path)).error(f"cannot tell this file's format: name it with one of {suffixes}")
