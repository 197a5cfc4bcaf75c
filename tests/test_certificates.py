"""The checker, `verify` and `diff`, held to enumeration on right and on broken circuits."""

import itertools
from dataclasses import replace

import numpy as np
import oracle
import pytest
from commands import cnf_text, random_cnf, run, run_json
from conftest import THOROUGH
from enumeration import CONSTRAINTS
from hypothesis import given
from hypothesis import strategies as st

import semc
from semc.circuit.certify import certify
from semc.circuit.circuit import AND, OR, Circuit
from semc.errors import CertificateError
from semc.logic.evaluate import holds
from semc.proof import numbers
from semc.proof.conflict import conflicting_parts
from semc.proof.jobs import diff_theories, verify_circuit
from semc.proof.spot import spot_check

A, NOT_A, B, NOT_B = 2, 3, 4, 5
ANY_THEORY = st.one_of(oracle.theories(), oracle.cnf_theories(hidden=True))


def circuit_of(*gates):
    return Circuit(np.array(gates, np.int32), 5 + len(gates), np.arange(2, dtype=np.int32))


def every_state(variables):
    return np.array(list(itertools.product([False, True], repeat=variables)))


def truth_tables(circuit):
    states = every_state(circuit.variables)
    tables = [np.zeros(len(states), bool), np.ones(len(states), bool)]
    tables += [side for column in states.T for side in (column, ~column)]
    for kind, left, right in circuit.gates:
        tables.append(tables[left] & tables[right] if kind == AND else tables[left] | tables[right])
    return tables


@pytest.mark.parametrize(
    ("circuit", "fault"),
    [
        (circuit_of((AND, A, NOT_A), (AND, 6, B)), "decomposable"),
        (circuit_of((OR, B, NOT_B), (AND, A, 6), (AND, A, B), (OR, 7, 8)), "deterministic"),
        (circuit_of((AND, NOT_A, B), (OR, A, 6)), "smooth"),
        (circuit_of((OR, A, NOT_A)), "smooth"),
    ],
)
def test_the_checker_refuses_each_kind_of_broken_circuit(circuit, fault):
    certificate = certify(circuit)
    assert [quality for quality, verdict in certificate._asdict().items() if verdict != "proved"] == [fault]
    with pytest.raises(CertificateError, match=f"not {fault}"):
        certificate.require("a.semc")


def mutated(circuit, rng):
    gates = circuit.gates.copy()
    gate, field = rng.integers(len(gates)), rng.integers(3)
    flips = field == 0 or (gates[gate, field] < circuit.leaves and rng.random() < 0.6)
    gates[gate, field] = gates[gate, field] ^ 1 if flips else rng.integers(circuit.leaves + gate)
    order = rng.permutation(circuit.order) if rng.random() < 0.3 else circuit.order
    return replace(circuit, gates=gates, order=order)


def test_every_mutation_that_changes_the_meaning_is_refuted(write):
    rng, changed = np.random.default_rng(0), 0
    sources = [
        CONSTRAINTS / "budget.yaml",
        *(write(f"{n}.cnf", cnf_text(9, random_cnf(rng, 9, 14))) for n in range(4)),
    ]
    constraints = [
        semc.compile(source, backend=backend) for source in sources for backend in ("sdd", "shannon")
    ]
    for alpha in itertools.cycle(constraints):
        circuit = mutated(alpha.circuit, rng)
        tables, expected = truth_tables(circuit), holds(alpha.theory, every_state(circuit.variables))
        found = verify_circuit(lambda *progress: None, circuit, alpha.theory, alpha.theory)
        assert found["equivalent"] == ("proved" if (tables[circuit.root] == expected).all() else "refuted")
        if found["equivalent"] == "refuted":
            index = int("".join(str(found["witness"][name]) for name in alpha.variables), 2)
            assert tables[circuit.root][index] == (found["model_of"] == "circuit") != expected[index]
            changed += 1
        if found["deterministic"] == "proved":
            reached = {circuit.root}
            for node, (kind, left, right) in reversed(list(enumerate(circuit.gates, circuit.leaves))):
                if node in reached:
                    reached |= {left, right}
                    assert kind == AND or not (tables[left] & tables[right]).any()
        if changed == 1000:
            break


def test_a_compile_notices_a_circuit_that_differs_from_its_source():
    a, b, c = semc.variables("a b c")
    wrong = semc.compile(semc.at_most_one(a, b, c)).circuit
    for source, message in (("alpha.cnf", "breaks the clause"), ("alpha3.yaml", "disagree on a state")):
        with pytest.raises(CertificateError, match=message):
            spot_check(wrong, semc.compile(CONSTRAINTS / source).theory, source)


@given(ANY_THEORY)
def test_verify_proves_what_the_compiler_makes(theory):
    alpha = semc.compile(theory, allow_unsat=True)
    found = verify_circuit(lambda *progress: None, alpha.circuit, alpha.theory, alpha.theory)
    assert set(found.values()) == {"proved"}


@given(oracle.theories())
def test_direct_evaluation_matches_enumeration(theory):
    states = every_state(len(theory.signature.outputs))
    assert [tuple(map(int, state)) for state in states[holds(theory, states)]] == oracle.models(theory)


@pytest.mark.parametrize("counter_cells", [0, 10**6])
@given(first=ANY_THEORY, second=ANY_THEORY)
def test_a_separating_state_is_found_whenever_there_is_one(counter_cells, first, second):
    names = sorted({*first.signature.outputs, *second.signature.outputs})
    states = [dict(zip(names, state, strict=True)) for state in itertools.product([0, 1], repeat=len(names))]
    models = {theory: set(oracle.models(theory)) for theory in (first, second)}

    def separates(state):
        return [tuple(state[name] for name in t.signature.outputs) in models[t] for t in (first, second)] == [
            True,
            False,
        ]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(numbers, "_MOST_COUNTER_CELLS", counter_cells)
        witness = diff_theories(lambda *progress: None, first, second)["only_a"]
    assert separates(witness) if witness else not any(map(separates, states))


@pytest.mark.parametrize("seed", range(20 if THOROUGH else 4))
def test_a_reported_conflict_is_minimal(write, seed):
    clauses = random_cnf(np.random.default_rng(seed), 7, 90)
    theory = semc.compile(write("a.cnf", cnf_text(7, clauses)), allow_unsat=True).theory
    parts, minimal = conflicting_parts(theory)

    def satisfiable(chosen):
        return bool(oracle.models(replace(theory, clauses=theory.clauses.of([clauses[i] for i in chosen]))))

    assert minimal and not satisfiable(parts)
    assert all(satisfiable(set(parts) - {part}) for part in parts)


def test_the_same_count_with_another_meaning_is_refuted(write, tmp_path):
    run("compile", write("a.cnf", "p cnf 3 2 / -1 2 0 / -1 3 0"), "-o", tmp_path)
    assert set(run_json("verify", tmp_path / "a.semc").values()) == {"proved"}
    other = write("b.cnf", "p cnf 3 2 / 1 2 0 / 1 3 0")
    found = run_json("verify", tmp_path / "a.semc", "--against", other, status=1)
    a, b, c = found["witness"].values()
    assert found["equivalent"] == "refuted" and bool(not a or (b and c)) != bool(a or (b and c))
    assert (
        "a model of the circuit alone"
        in run("verify", tmp_path / "a.semc", "--against", other, status=1).stdout
    )


def test_out_of_time_is_unknown_and_never_proved(tmp_path):
    semc.compile(semc.exactly(40, semc.array("x", 400))).save(tmp_path / "a.semc")
    assert run_json("verify", tmp_path / "a.semc", "--timeout", 0.01, status=3)["equivalent"] == "unknown"


@pytest.mark.parametrize(
    ("a", "b", "relation"),
    [
        ("alpha3.yaml", "alpha.cnf", "stricter"),
        ("alpha2.yaml", "alpha3.yaml", "weaker"),
        ("alpha.cnf", "alpha2.yaml", "neither"),
    ],
)
def test_diff_gives_the_relation_with_witnesses(a, b, relation):
    found = run_json("diff", CONSTRAINTS / a, CONSTRAINTS / b, status=1)
    assert found["relation"] == relation
    for key, expected in (("only_a", [True, False]), ("only_b", [False, True])):
        if state := found[key]:
            assert [
                semc.compile(CONSTRAINTS / name).satisfied(list(state.values())) for name in (a, b)
            ] == expected


def test_diff_matches_unnamed_columns_by_position(write):
    unnamed = write("a.cnf", "p cnf 3 1 / -3 1 0")
    result = run("diff", unnamed, CONSTRAINTS / "alpha2.yaml")
    assert "is equivalent to" in result.stdout and "by position" in result.stderr
