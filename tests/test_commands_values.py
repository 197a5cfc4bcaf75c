"""The query commands on values, derived variables, sequences, scores and soft rules, against enumeration."""

import math
import re
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pytest
from commands import run, run_json
from numpy.testing import assert_allclose

import semc

SOURCES = Path(__file__).parent.parent / "constraints"
RNG = np.random.default_rng(0)
TAG_PROBS, STEP = RNG.dirichlet(np.ones(3), (3, 4)), RNG.normal(size=(3, 3))
DIGIT_PROBS, LENGTHS = RNG.dirichlet(np.ones(10), (2, 4)), (4, 1, 3)
TAG_COLUMNS = [f"tag[{at}]={value}" for at in range(4) for value in "OBI"]


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("artifacts")
    report = run("compile", SOURCES / "addition.yaml", SOURCES / "tagging.yaml", "-o", folder).stdout
    return folder / "addition.semc", folder / "tagging.semc", report


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("tags.npy", TAG_PROBS)
    np.save("digits.npy", DIGIT_PROBS)
    np.save("step.npy", STEP)


def listed(numbers):
    return ",".join(map(str, np.ravel(numbers).tolist()))


def tagged(probs, step=STEP, cost=2.0):
    """The weight of each valid sequence."""
    weights = {}
    for tags in product(range(3), repeat=len(probs)):
        text = "".join("OBI"[tag] for tag in tags)
        if re.fullmatch("(O|BI*)*", text):
            score = sum(step[pair] for pair in pairwise(tags)) - cost * ("B" not in text)
            weights[text] = probs[range(len(tags)), tags].prod() * math.exp(score)
    return weights


def ragged(write, padded=True, header=True):
    rows = [listed(p[:n]) + "," * 3 * (4 - n) * padded for p, n in zip(TAG_PROBS, LENGTHS, strict=True)]
    rows = [rows[1], rows[0], rows[2]]
    return write("tags.csv", " / ".join([",".join(TAG_COLUMNS)] * header + rows))


def test_sums_are_given_once_or_for_each_row(compiled, write):
    def chance(p, total):
        a, b = np.outer(p[0], p[1]).ravel(), np.outer(p[2], p[3]).ravel()
        return np.convolve(a, b)[total]

    def wmc(given):
        return run_json("eval", compiled[0], "--probs", "digits.npy", "--given", given)["wmc"]

    assert_allclose(wmc("s=1,2,3"), [chance(p, 123) for p in DIGIT_PROBS])
    assert_allclose(wmc("s=1,2,?"), [sum(chance(p, n) for n in range(120, 130)) for p in DIGIT_PROBS])
    np.save("sums.npy", [[1, 2, 3], [0, 4, 7]])
    write("sums.csv", "id;s[2];s[1];s[0] / 1;3;2;1 / 2;7;4;0")
    for given in ("s=sums.npy", "s=sums.csv", "sums.csv"):
        assert_allclose(wmc(given), [chance(DIGIT_PROBS[0], 123), chance(DIGIT_PROBS[1], 47)])
    assert (
        "input"
        in run(
            "eval", compiled[0], "--probs", "digits.npy", "--given", "sums.csv", "-o", "sums.csv", status=2
        ).stderr
    )


def test_derived_variables_are_in_the_answers(compiled):
    query = compiled[0], "--probs", "digits.npy"
    for row in run_json("sample", *query, "-n", 5, "--seed", 0, "--given", "s[0]=1")["values"]:
        for state in row:
            a, b, s = (int("".join(map(str, state[name]))) for name in "abs")
            assert a + b == s >= 100
    found = run_json("marginals", *query)
    last = np.convolve(DIGIT_PROBS[0, 1], DIGIT_PROBS[0, 3])
    assert found["marginals"][0][found["variables"].index("s[2]=4")] == pytest.approx(last[4] + last[14])
    given = "--given", "s=1,9,8"
    assert run("predict", *query, *given, "-o-").stdout.split()[:2] == [
        "a[0],a[1],b[0],b[1],s[0],s[1],s[2]",
        "9,9,9,9,1,9,8",
    ]
    assert "a=[9 9], b=[9 9], s=[1 9 8]" in run("predict", *query, *given).stdout
    assert run_json("grad", *query, *given, "--check")["check"]["passed"]


def test_every_way_to_give_lengths_agrees(compiled, write):
    totals = [sum(tagged(p[:n]).values()) for p, n in zip(TAG_PROBS, LENGTHS, strict=True)]

    def wmc(*arguments):
        return run_json("eval", compiled[1], "--score", "step=step.npy", *arguments)["wmc"]

    for lengths in ("4,1,3", "tag=4,1,3", write("n.csv", "length / 4 / 1 / 3")):
        assert_allclose(wmc("--probs", "tags.npy", "--lengths", lengths), totals)
    for padded, header in product([True, False], repeat=2):
        assert_allclose(wmc("--probs", ragged(write, padded, header)), [totals[1], totals[0], totals[2]])
    assert_allclose(wmc("-p", listed(TAG_PROBS[2, :3])), totals[2:])


def test_every_way_to_give_weights_agrees(compiled, write):
    def wmc(*scores):
        return run_json("eval", compiled[1], "--probs", "tags.npy", *(f"--score={each}" for each in scores))[
            "wmc"
        ]

    np.savetxt("step.txt", STEP)
    for step in (listed(STEP), "step.txt"):
        assert_allclose(
            wmc(f"step={step}", "usually=.5"), [sum(tagged(p, cost=0.5).values()) for p in TAG_PROBS]
        )
    np.save("each.npy", [STEP * row for row in range(3)])
    write("costs.csv", "id;usually / 1;1,0 / 2;2,0 / 3;3,0")
    expected = [sum(tagged(p, STEP * row, row + 1).values()) for row, p in enumerate(TAG_PROBS)]
    assert_allclose(wmc("step=each.npy", "usually=costs.csv"), expected)


def test_counts_gradients_and_states_of_a_sequence(compiled, write):
    query, weights = (
        (compiled[1], "--probs", ragged(write), "--score", "step=step.npy"),
        tagged(TAG_PROBS[2, :3]),
    )
    total, found = sum(weights.values()), run_json("marginals", *query)
    counts = dict(zip(found["weights"], found["expected_counts"][2], strict=True))
    assert counts["usually"] == pytest.approx(weights["OOO"] / total)
    assert counts["step[B,I]"] == pytest.approx(
        sum(w * text.count("BI") for text, w in weights.items()) / total
    )
    assert found["variables"] == TAG_COLUMNS and found["marginals"][2][9:] == [0, 0, 0]
    signs = [1 if name == "usually" else -1 for name in found["weights"]]
    assert_allclose(
        run_json("grad", *query)["score_grad"], np.multiply(signs, found["expected_counts"]), atol=1e-12
    )
    for option, of in product(("--probs", "--logits"), ("loss", "wmc")):
        assert run_json("grad", query[0], option, *query[2:], "--of", of, "--check")["check"]["passed"]
    ranked = sorted(weights, key=weights.get, reverse=True)
    assert [
        "".join(state["tag"]) for state in run_json("predict", *query, "--top", 3)["values"][2]
    ] == ranked[:3]
    assert run("predict", *query, "-o-").stdout.split()[3] == ",".join(ranked[0]) + ","


def test_a_boolean_sequence_ends_in_empty_cells(write):
    semc.compile(write("on.yaml", "variables: ['on[..5]', lit] / constraints: ['lit <-> any(on)']")).save(
        "on.semc"
    )
    query = "predict", "on.semc", "--probs", write("p.csv", "lit,on[0],on[1] / .5,.1,.99 / .5,.1,")
    assert run(*query, "-o-").stdout.split() == ["on[0],on[1],lit", "0,1,1", "0,,0"]
    assert run_json(*query)["values"] == [[{"on": [0, 1], "lit": 1}], [{"on": [0], "lit": 0}]]


@pytest.mark.parametrize(
    ("source", "arguments", "cause"),
    [
        (0, "--probs digits.npy --given s=123", "takes 3 values"),
        (0, "--probs digits.npy --given s=1,2,13", "which is 0..9"),
        (0, "--probs digits.npy --given s=1,2,3 --given s[0]=0", "contradicts"),
        (0, "--probs digits.npy --given s=one.csv", "has 1 rows, and the input has more"),
        (0, "--probs digits.npy --given other.csv", "names no variable"),
        (0, "--probs turned.npy", "needs (rows, 40)"),
        (0, "--probs digits.npy --lengths 2", "has none"),
        (1, "-p .5,.5,0,1", "by whole positions"),
        (1, "-p .5,.5,0 --given tag[2]=O", "past the positions"),
        (1, "--probs step.npy", "needs (rows, up to 16, 3)"),
        (1, "--probs tags.npy --lengths 5", "only 4 positions"),
        (1, "--probs tags.npy --lengths 1,1,1,1", "has 4 rows, and the input has 3"),
        (1, "--probs tags.npy --lengths 1.5", "not a length"),
        (1, "--probs tags.npy --score stpe=1", "did you mean 'step'"),
        (1, "--probs tags.npy --score step=1,2", "has 9 weights"),
        (1, "--probs tags.npy --score step=tags.npy", "needs (3, 3)"),
        (1, "--probs tags.npy --score step=1 --score step=2", "sets again"),
        (1, "--probs hole.csv", "data row 1: tag[1] lacks a number"),
        (1, "--probs part.csv", "no column for variable 'tag[1]=B'"),
    ],
)
def test_a_mistake_is_named(compiled, write, source, arguments, cause):
    np.save("turned.npy", DIGIT_PROBS.swapaxes(1, 2))
    write("one.csv", "1,2,3")
    write("other.csv", "sum / 12")
    write("hole.csv", "1,0,0,,,,1,0,0")
    write("part.csv", ",".join(TAG_COLUMNS[:4]) + " / 1,0,0,1")
    assert cause in run("eval", compiled[source], *arguments.split(), status=2).stderr


def test_compile_and_info_count_what_is_declared(compiled):
    assert "4 variables, 40 outputs, 3 derived variables" in compiled[2]
    assert "48 outputs, 1 sequence, 1 score, 1 soft rule" in compiled[2]
    assert "s[3]: 0..9" in run("info", compiled[0]).stdout
    text, found = run("info", compiled[1]).stdout, run_json("info", compiled[1])
    assert all(part in text for part in ("tag[..16]: [O, B, I]", "usually (cost 2)", "step (3 × 3 weights)"))
    assert found["soft_rules"]["usually"]["cost"] == 2 and found["declarations"][0]["sequence"]
