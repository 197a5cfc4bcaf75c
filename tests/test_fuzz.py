"""Damaged input files give a result or a SemcError. SEMC_THOROUGH=1 tries 10,000 of them."""

import gzip
import io
import os
import random
import re
import time

import numpy as np
import pytest
from samples import COMPANIONS, SOURCES, TABLE, VTREE

from semc.errors import SemcError
from semc.formats.hierarchies.arff import read_arff_data
from semc.formats.sources.read import read_source
from semc.formats.tables.read import read_batches, read_examples
from semc.options import Options

SECONDS_EACH = 10
WORDS = [b"0", b"-1", b"7", b"1.5", b"9" * 12, b"9" * 5000, b"nan", b"x", b"\xff", b"\0", "²٣".encode()]
WORDS += [bytes([sign]) for sign in b"\n\r\t ,;:/@%!&*|-[](){}'\"#"]


def npy_bytes():
    np.save(stream := io.BytesIO(), np.eye(2))
    return stream.getvalue()


def source(path):
    theory = read_source(path, Options()).theory
    assert np.abs(theory.clauses.literals).max(initial=0) <= len(theory.columns)
    assert len(theory.columns) == len(theory.signature.outputs + theory.signature.hidden)


def batches(path):
    for batch in read_batches(path, ["a", "b"]):
        assert batch.shape[1] == 2
        assert not np.isnan(batch).any()


CASES = {name: (name, text.encode(), source) for name, text in SOURCES.items()} | {
    "vtree": ("a.vtree", VTREE.encode(), lambda path: source(path.with_suffix(".sdd"))),
    "gzip": ("a.cnf.gz", gzip.compress(SOURCES["a.cnf"].encode(), mtime=0), source),
    "arff data": ("a.arff", SOURCES["a.arff"].encode(), read_arff_data),
    "csv rows": ("p.csv", TABLE.encode(), batches),
    "csv gaps": ("p.csv", b"x;y\n1,5;?\n2;3\n", lambda path: read_examples(path, [], ["x", "y"])),
    "npy rows": ("p.npy", npy_bytes(), batches),
}
ROUNDS = 10_000 // len(CASES) if os.environ.get("SEMC_THOROUGH") else 40


def mutated(content, rng):
    for _ in range(rng.choice([1, 1, 2, 4])):
        parts = re.findall(rng.choice([rb"(?s).", rb"(?s)\w+|.", rb"[^\n]*\n?"]), content) or [b""]
        at = rng.randrange(len(parts))
        other, word = rng.choice(parts), rng.choice(WORDS)
        edits = [[], [word], [word, parts[at]], [other], [other, parts[at]], [rng.randbytes(1)]]
        parts[at : at + 1 if rng.random() < 0.95 else None] = rng.choice(edits)
        content = b"".join(parts)
    return content


@pytest.mark.parametrize("case", CASES)
def test_a_damaged_file_gives_a_result_or_an_error_that_names_a_file(tmp_path, case):
    name, content, reader = CASES[case]
    for companion, text in (COMPANIONS | {"a.sdd": SOURCES["a.sdd"]}).items():
        (tmp_path / companion).write_text(text)
    rng = random.Random(case)
    for _ in range(ROUNDS):
        (tmp_path / name).write_bytes(mutated(content, rng))
        start = time.monotonic()
        try:
            reader(tmp_path / name)
        except SemcError as error:
            assert str(tmp_path) in str(error)
        assert time.monotonic() - start < SECONDS_EACH
