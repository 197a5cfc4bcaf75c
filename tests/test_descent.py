"""The walk that proves large circuits, held to enumeration on small right and broken ones."""

import numpy as np
import oracle
import pytest
from commands import cnf_text, random_cnf
from conftest import THOROUGH
from hypothesis import given
from hypothesis import strategies as st
from test_certificates import every_state, mutated, truth_tables
from valued import theory_with

import semc
from semc.circuit.circuit import Circuit, literal_node
from semc.circuit.smooth import without_smoothing
from semc.logic.evaluate import holds
from semc.logic.formula import FALSE, TRUE, Variable
from semc.logic.signature import Signature
from semc.logic.theory import Rule, Theory
from semc.proof import descent, equivalence
from semc.proof.frontier import along_order
from semc.proof.jobs import verify_circuit
from semc.proof.solver import Solver

SEEDS = range(100 if THOROUGH else 3)


@pytest.fixture(autouse=True, scope="module")
def every_circuit_is_walked():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(equivalence, "_FEWEST_GATES_WALKED", 0)
        patch.setattr(equivalence, "_FEWEST_GATES_WALKED_FOR_A_GRAPH", 0)
        yield


@pytest.fixture(params=["interpreted", "compiled"])
def tier(request, monkeypatch):
    for loop in ("advance", "_store_clauses"):
        own = getattr(descent, loop)
        run = own.compiled() if request.param == "compiled" else own._function
        monkeypatch.setattr(descent, loop, lambda steps, run=run: run)


def walked(clauses, circuit):
    """The verdict, and the index of the state that comes with False."""
    sat = descent.RecordingSat()
    solver = Solver(sat)
    symbols = solver.named(range(circuit.variables))
    solver.require([literal + np.sign(literal).item() for literal in clause] for clause in clauses)
    verdict = descent.descend(solver, sat.clauses, circuit, list(symbols.values()))
    return verdict, verdict is False and int("".join(map(str, solver.last_model(symbols).values())), 2)


def models_of(clauses, tables):
    held = [np.any([tables[literal_node(literal)] for literal in clause], axis=0) for clause in clauses]
    return np.all([tables[1], *held], axis=0)


def hard_cnf(rng, variables=12):
    """With so few short clauses that propagation alone misses much of what follows."""
    widths = rng.choice([2, 3, 4], int(rng.integers(15, 50)), p=[0.1, 0.7, 0.2])
    return [((rng.permutation(variables)[:n] + 1) * rng.choice([-1, 1], n)).tolist() for n in widths]


def verdicts(circuit, theory):
    return verify_circuit(lambda *progress: None, circuit, theory, theory)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_walk_alone_settles_decisions_against_any_source(write, tier, seed):
    rng = np.random.default_rng(seed)
    clauses = hard_cnf(rng)
    alpha = semc.compile(write("a.cnf", cnf_text(12, clauses)), backend="shannon", allow_unsat=True)
    circuit = without_smoothing(alpha.circuit)
    tables = truth_tables(circuit)
    assert walked(clauses, circuit)[0]
    for dropped in range(len(clauses)):
        changed = clauses[:dropped] + clauses[dropped + 1 :] + hard_cnf(rng)[: dropped % 3]
        lacking = models_of(changed, tables) & ~tables[circuit.root]
        verdict, state = walked(changed, circuit)
        assert verdict is (not lacking.any()) and (verdict or lacking[state])


@pytest.mark.parametrize("seed", SEEDS)
def test_the_walk_proves_no_broken_circuit(write, tier, seed):
    rng, found = np.random.default_rng(seed), set()
    clauses = hard_cnf(rng)[:25]
    for backend in ("shannon", "sdd"):
        right = without_smoothing(
            semc.compile(write("a.cnf", cnf_text(12, clauses)), backend=backend).circuit
        )
        for _ in range(50):
            circuit = mutated(right, rng)
            tables = truth_tables(circuit)
            is_implied = not (models_of(clauses, tables) & ~tables[circuit.root]).any()
            found.add((bool(walked(clauses, circuit)[0]), is_implied))
    assert (False, False) in found and (True, False) not in found


@pytest.mark.parametrize("seed", SEEDS)
def test_the_walk_is_sound_on_any_gates_and_clauses(tier, seed):
    """With constants, shared variables, repeated literals, tautologies and sources that have no model."""
    rng, found = np.random.default_rng(seed), set()
    for _ in range(200):
        size = int(rng.integers(1, 16))
        children = rng.integers(12 + np.arange(size)[:, None], size=(size, 2))
        gates = np.column_stack([rng.random(size) < 0.7, children]).astype(np.int32)
        circuit = Circuit(gates, 11 + size, np.arange(5, dtype=np.int32))
        clauses = [rng.choice([*range(-5, 0), *range(1, 6)], n).tolist() for n in rng.integers(1, 5, size)]
        tables = truth_tables(circuit)
        is_implied = not (models_of(clauses, tables) & ~tables[circuit.root]).any()
        found.add((bool(walked(clauses, circuit)[0]), is_implied))
    assert {(True, True), (False, False)} <= found and (True, False) not in found


@pytest.mark.parametrize("proofs_per_sum", [0, 8])
@pytest.mark.parametrize("seed", SEEDS)
def test_verify_refutes_every_mutation_with_a_state(write, monkeypatch, proofs_per_sum, seed):
    monkeypatch.setattr(descent, "_MOST_PROOFS_PER_SUM", proofs_per_sum)
    rng = np.random.default_rng(seed)
    source = write("a.cnf", cnf_text(9, random_cnf(rng, 9, 10)))
    x = semc.array("x", 9)
    counted = [semc.at_most(4, x), semc.implies(x[0], x[5] ^ x[7])]
    for alpha in (semc.compile(source), semc.compile(counted, backend="shannon")):
        expected = holds(alpha.theory, every_state(9))
        for _ in range(30):
            circuit = mutated(alpha.circuit, rng)
            accepted, found = truth_tables(circuit)[circuit.root], verdicts(circuit, alpha.theory)
            assert found["equivalent"] == ("proved" if (accepted == expected).all() else "refuted")
            if "witness" in found:
                index = int("".join(str(found["witness"][name]) for name in alpha.variables), 2)
                assert accepted[index] == (found["model_of"] == "circuit") != expected[index]


@given(st.one_of(oracle.theories(), oracle.cnf_theories(hidden=True)), st.sampled_from(["sdd", "shannon"]))
def test_verify_proves_what_each_back_end_makes(theory, backend):
    alpha = semc.compile(theory, backend=backend, allow_unsat=True)
    assert set(verdicts(alpha.circuit, alpha.theory).values()) == {"proved"}


@pytest.mark.parametrize(
    ("variables", "rule", "weaker"),
    [
        ("t[..4]: [O, B-X, I-X]", "bio(t)", "bio(t) or length(t) == 4"),
        ("a[2]: 0..4; b[2]: 0..4", "number(a) < number(b)", "number(a) <= number(b)"),
    ],
)
def test_the_walk_alone_settles_variables_with_values(monkeypatch, variables, rule, weaker):
    alpha, other = semc.compile(theory_with(variables, rule)), theory_with(variables, weaker)
    outcomes = []
    monkeypatch.setattr(
        equivalence, "descend", lambda *given: outcomes.append(descent.descend(*given)) or outcomes[-1]
    )
    assert verdicts(alpha.circuit, alpha.theory)["equivalent"] == "proved"
    assert verify_circuit(lambda *progress: None, alpha.circuit, alpha.theory, other)["model_of"] == "source"
    assert outcomes == [True, False]


def test_a_longer_sequence_in_the_source_is_noticed():
    alpha, longer = semc.compile(theory_with("t[..2]: [x, y]", "true")), theory_with("t[..3]: [x, y]", "true")
    found = verify_circuit(lambda *progress: None, alpha.circuit, alpha.theory, longer)
    assert found["model_of"] == "source" and len(found["witness"]["t"]) == 3


@given(data=st.data())
def test_a_graph_rule_means_the_same_along_any_order(data):
    names = tuple("abcdefg")
    parts = st.sampled_from([*map(Variable, 2 * names), ~Variable("a"), TRUE, FALSE])
    rule = data.draw(oracle.graph_rules(lambda _: parts, most_nodes=5, most_edges=7))
    theory = Theory(Signature(names), rules=(Rule("graph", rule),))
    position = dict(zip(names, data.draw(st.permutations(range(7))), strict=True))
    assert oracle.models(along_order(theory, position)) == oracle.models(theory)


@pytest.mark.parametrize("rule", ["path(grid(2, 4), e, [0, 7])", "spanning_tree(grid(2, 4), e)"])
def test_verify_refutes_every_mutation_of_a_graph_rule(rule):
    rng, alpha = np.random.default_rng(0), semc.compile(theory_with("e[10]", rule))
    expected = holds(alpha.theory, every_state(10))
    for _ in range(30):
        circuit = mutated(alpha.circuit, rng)
        is_same = (truth_tables(circuit)[circuit.root] == expected).all()
        assert verdicts(circuit, alpha.theory)["equivalent"] == ("proved" if is_same else "refuted")


@pytest.mark.parametrize(
    "rule", ["path(grid(7, 7), e, [0, 48])", "spanning_tree(grid(7, 7), e)", "connected(grid(7, 7), e)"]
)
def test_walks_alone_settle_graph_rules_that_the_solver_cannot(monkeypatch, rule):
    alpha = semc.compile(theory_with("e[84]", rule))
    monkeypatch.setattr(equivalence, "only_in", lambda *_: pytest.fail("left to the solver"))
    assert verdicts(alpha.circuit, alpha.theory)["equivalent"] == "proved"
