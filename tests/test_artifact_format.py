"""What an artifact stores, that format 1 still opens, and that no index in a file goes unchecked."""

import json
import random
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
from oracle import models
from valued import source_of

import semc
from semc.artifact.file import Artifact, encode
from semc.artifact.header import ARTIFACT, Header
from semc.circuit.circuit import AND, TRUE, Circuit
from semc.errors import InputError, SemcError
from semc.logic.evaluate import holds, score_counts
from semc.logic.flat import to_arrays
from semc.logic.flat_signature import json_array

STORED = Path(__file__).parent / "artifacts"
EVERYTHING = """
variables:
  - x[3]
  - c: [red, green]
  - t[..2]: [O, B, I]
derived:
  - s[2]: 1..2
hidden:
  - h: 0..1
constraints:
  - number(s) % 3 == h + 10**30 * x[0]
  - table([c, x[1]], [[red, 1]]) or bio(t) and at_most(1, x)
  - {rule: 'x[2] -> c == red', cost: 2, fixed: true}
scores:
  step: transitions(t)
  stop: {formula: last(t), weight: [1, 2, 3]}
"""


@pytest.fixture(scope="module")
def stored():
    """A theory with everything that format 2 holds, and bytes with a circuit that is only well formed."""
    theory = source_of(EVERYTHING).theory
    theory = theory.with_indicators([theory.rules[1].formula])
    columns = theory.signature.compiled
    gate, marks = 2 + 2 * columns, np.array([[2, 0], [2 + 2 * columns, 12]], np.int32)
    circuit = Circuit(np.array([[AND, 2, TRUE]], np.int32), gate, np.arange(columns, dtype=np.int32), marks)
    header = Header("shannon", "", {}, "", {}, columns, circuit.nodes, circuit.edges, gate)
    return theory, encode(header, theory, circuit, None)


@pytest.mark.parametrize(
    ("name", "count", "wmc"),
    [("clauses", 5, 0.4352), ("projected", 3, 0.84), ("rules", 30, 0.031823451328125), ("imported", 2, 0.68)],
)
def test_format_1_gives_the_answers_that_it_gave(name, count, wmc):
    alpha = semc.load(STORED / f"format1-{name}.semc")
    assert alpha.artifact.header.format_version == 1
    assert alpha.model_count == len(models(alpha.theory)) == count
    assert alpha.wmc(probs=np.linspace(0.2, 0.8, len(alpha.variables))) == pytest.approx(wmc, rel=1e-12)


def test_format_1_keeps_its_names_lines_weights_and_vtree():
    projected, rules = (
        semc.load(STORED / f"format1-{name}.semc").artifact for name in ("projected", "rules")
    )
    assert projected.signature.hidden == ("x2", "x4") and projected.theory.clauses.lines.tolist() == [7, 8, 9]
    assert projected.signature.file_weights.tolist() == [[0.25, 0.5], [2, 1]]
    assert {name: found.shape for name, found in rules.signature.declarations.items()} == {
        "x": (2, 2),
        "edge": (4,),
    }
    assert [(rule.name, rule.line) for rule in rules.theory.rules] == [
        ("gates", 6),
        ("budget", 7),
        ("route", 8),
    ]
    assert rules.vtree.variables == 9


def test_everything_comes_back(stored):
    theory, data = stored
    artifact = Artifact(data, "a.semc")
    assert asdict(artifact.signature) == asdict(theory.signature)
    assert artifact.circuit.marks.tolist() == [[2, 0], [artifact.circuit.root, 12]]
    for name, array in to_arrays(artifact.theory).items():
        assert array.tobytes() == to_arrays(theory)[name].tobytes()


def test_softmax_groups_join_a_file_of_either_format_and_leave_its_circuit(stored):
    for old in (Artifact(stored[1], "a"), semc.load(STORED / "format1-rules.semc").artifact):
        once = Artifact(old.data_with_softmax([[0, 2]]), "b")
        twice = Artifact(once.data_with_softmax([np.array([1])]), "c")
        assert twice.theory.signature.softmax == ((0, 2), (1,)) and twice.header == replace(
            old.header, format_version=2
        )
        assert np.array_equal(twice.circuit.gates, old.circuit.gates)


def repacked(data, change):
    fields, arrays = ARTIFACT.fields(data, "a"), ARTIFACT.arrays(data, "a")
    parts = {"header": fields} | {key: json.loads(arrays[key].tobytes()) for key in ("names", "rules")}
    parts["marks"] = arrays["marks"].tolist()
    change(parts)
    arrays |= {key: json_array(parts[key]) for key in ("names", "rules")}
    return ARTIFACT.pack(fields, arrays | {"marks": np.array(parts["marks"], np.int32)})


def setting(path, value):
    def change(parts):
        for key in path[:-1]:
            parts = parts[key]
        parts[path[-1]] = value

    return change


@pytest.mark.parametrize(
    ("path", "value", "what"),
    [
        (("marks", 0, 0), 39, "marks"),
        (("marks", 1, 0), 2, "marks"),
        (("marks", 0, 1), 13, "marks"),
        (("marks", 0, 1), -1, "marks"),
        (("marks",), [2, 0], "marks"),
        (("names", "softmax"), [[0, 1], [1]], "softmax"),
        (("names", "softmax"), [[0, 3]], "softmax"),
        (("names", "softmax"), [[-11]], "softmax"),
        (("names", "softmax"), [[11]], "softmax"),
        (("names", "softmax"), [[]], "softmax"),
        (("names", "arrays", "c", 0), 2, "arrays"),
        (("names", "arrays", "s", 0), 12, "arrays"),
        (("names", "arrays", "x", 1), [-1, -3], "shapes"),
        (("names", "arrays", "c", 2), [], "values"),
        (("names", "arrays", "t", 3), 16, "sequences"),
        (("names", "hidden_arrays", "h", 0), 1, "arrays"),
        (("names", "scores", "stop", 0), 11, "scores"),
        (("names", "scores", "stop", 2), [1, 2], "scores"),
        (("names", "indicators"), 0, "columns"),
        (("names", "derived", 0), "x[0]", "names"),
    ],
)
def test_a_wrong_index_is_refused_on_load(stored, path, value, what):
    with pytest.raises(InputError, match=f"a.semc: the artifact is damaged: its {what}"):
        Artifact(repacked(stored[1], setting(path, value)), "a.semc")


def test_a_file_that_needs_a_later_feature_says_so(stored):
    def change(parts):
        parts["header"] |= {"needs": ["holograms"], "parts": 3}

    with pytest.raises(InputError, match="uses holograms, which is new; upgrade semc"):
        Artifact(repacked(stored[1], change), "a.semc")


def test_any_one_wrong_value_is_refused_or_harmless(stored):
    rng, refused = random.Random(0), 0

    def change(parts):
        holder, key = parts, rng.choice(["names", "rules"])
        while (
            isinstance(holder[key], list | dict) and holder[key] and (holder is parts or rng.random() < 0.9)
        ):
            holder = holder[key]
            key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        holder[key] = rng.choice([-1, 0, 1, 2, 7, 10**12, 1e999, None, "c", [], [0], {}])

    for _ in range(600):
        try:
            theory = Artifact(repacked(stored[1], change), "a.semc").theory
        except SemcError:
            refused += 1
            continue
        grouped = [column for group in theory.signature.groups for column in group]
        assert len(set(grouped)) == len(grouped) and set(grouped) <= set(range(theory.signature.compiled))
        states = np.ones((2, len(theory.signature.names)), np.bool_)
        assert len(holds(theory, states)) == len(score_counts(theory, states)) == 2
    assert 300 < refused < 600
