"""What a file's name says about its format."""

from pathlib import PurePath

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
