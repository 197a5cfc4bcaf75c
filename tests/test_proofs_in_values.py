"""Proofs over variables with values, derived and hidden ones, and sequences, held to enumeration."""

import functools
import itertools
import math

import numpy as np
import pytest
from conftest import THOROUGH

from semc.errors import InputError
from semc.logic.evaluate import formulas_hold, holds
from semc.logic.formula import And, Iff, Or, Variable
from semc.logic.signature import Declaration, Signature
from semc.logic.structured import DEAD, Addend, Arithmetic, Automaton, Regular, Table
from semc.logic.theory import Rule, Theory
from semc.proof.conflict import describe_conflict
from semc.proof.derived import definitions, require_determined
from semc.proof.encoding import formula_symbols
from semc.proof.jobs import diff_theories
from semc.proof.solver import FALSE, TRUE, Solver

CASES = 3000 if THOROUGH else 150


def signature_of(outputs, derived=None, hidden=None, sequence=None):
    """Each kind maps a name to None for a Boolean, or to its shape and values."""
    names, found = [[], [], []], [{}, {}, {}]
    for kind, declared in enumerate([outputs, derived or {}, hidden or {}]):
        for name, form in declared.items():
            if form is None:
                names[kind].append(name)
                continue
            shape, values = form
            found[kind][name] = Declaration(len(names[kind]) + (kind == 1) * len(names[0]), shape, values)
            cells = [f"{name}[{index}]" for index in range(shape[0])] if shape else [name]
            names[kind] += [f"{cell}={value}" for cell in cells for value in values] if values else cells
    if sequence:
        found[0][sequence] = found[0][sequence]._replace(first_end=len(names[0]) + len(names[1]))
    return Signature(*map(tuple, names), found[0] | found[1], hidden_declarations=found[2])


def theory_of(signature, *formulas):
    return Theory(signature, rules=tuple(Rule(f"rule{n}", formula) for n, formula in enumerate(formulas)))


def states_of(signature):
    """Every state that gives each variable one value, and some that only `holds` will refuse."""
    groups = [*signature.groups, *signature.hidden_groups]
    grouped = {column for group in groups for column in group}
    lone = [(column, None) for column in range(len(signature.names)) if column not in grouped]
    states = np.zeros((math.prod(map(len, groups + lone)), len(signature.names)), bool)
    for state, chosen in zip(states, itertools.product(*groups, *lone), strict=True):
        state[[column for column in chosen if column is not None]] = True
    return states


@functools.cache
def models_of(theory):
    states = states_of(theory.signature)
    return states[holds(theory, states)]


def random_formula(rng, signature):
    names = [Variable(name) for name in signature.names]
    groups = [*signature.groups, *signature.hidden_groups]
    operands = [[names[c] for c in group if "<end>" not in names[c].name] for group in groups]
    operands += [[name] for name in names if "=" not in name.name]
    blocks = [operands[index] for index in rng.integers(len(operands), size=rng.integers(1, 4))]
    args = [arg for block in blocks for arg in block]
    match rng.integers(6):
        case 0:
            rows = {tuple(int(rng.integers(len(block))) for block in blocks) for _ in range(rng.integers(9))}
            return Table(args, tuple(map(len, blocks)), tuple(sorted(rows)))
        case 1:
            moves = tuple(map(tuple, rng.integers(DEAD, 3, (3, len(blocks[0]))).tolist()))
            alike = [arg for block in operands if len(block) == len(blocks[0]) for arg in block]
            return Regular(alike, Automaton(moves, tuple((rng.random(3) < 0.7).tolist())))
        case 2:
            return Iff((names[rng.integers(len(names))], Or(args[::2])))
    base, low = int(rng.choice([2, 3, 10])), int(rng.integers(-12, 20))
    addends = [Addend(tuple(rng.integers(-4, 6, len(b)).tolist()), int(rng.integers(3))) for b in blocks]
    if rng.random() < 0.5:  # a total that some state has
        low = sum(int(rng.choice(addend.values)) * base**addend.place for addend in addends)
    modulus = int(rng.choice([0, 0, 0, 1, 5, 7, base, base**2, base**4]))
    return Arithmetic(args, tuple(addends), base, low, low + int(rng.choice([0, 0, 1, 9, 60])), modulus)


def test_each_structured_formula_is_encoded_as_it_evaluates():
    signature = signature_of({"p": None, "a": ((), range(4)), "t": ((2,), ("x", "y", "z"))}, sequence="t")
    rng, states, solver = np.random.default_rng(0), models_of(Theory(signature)), Solver()
    formulas = [random_formula(rng, signature) for _ in range(2 * CASES)]
    symbols = solver.named(signature.names)
    roots = dict(enumerate(formula_symbols(solver, formulas, symbols)))
    for state, expected in zip(states, formulas_hold(formulas, signature.columns, states).T, strict=True):
        given = [symbol if true else -symbol for symbol, true in zip(symbols.values(), state, strict=True)]
        assert list(solver.model(roots, given).values()) == expected.tolist()


def addition(digits, sum_digits, base=10, modulus=0):
    digit = range(base)
    signature = signature_of(
        {"a": ((digits,), digit), "b": ((digits,), digit)}, {"s": ((sum_digits,), digit)}
    )
    args, addends = [], []
    for name, length, sign in (("a", digits, 1), ("b", digits, 1), ("s", sum_digits, -1)):
        for index in range(length):
            args += [Variable(f"{name}[{index}]={value}") for value in digit]
            addends.append(Addend(tuple(sign * value for value in digit), length - 1 - index))
    return theory_of(signature, Arithmetic(args, tuple(addends), base, 0, 0, modulus))


@pytest.mark.parametrize("error", [0, 1, 10**77])
def test_sums_of_hundreds_of_digits_carry(error):
    a, b = 7**236, 10**200 - 3**400
    theory, given = addition(200, 201), {"a": f"{a:0200}", "b": f"{b:0200}", "s": f"{a + b + error:0201}"}
    true = {f"{name}[{index}]={digit}" for name, text in given.items() for index, digit in enumerate(text)}
    symbols = {name: TRUE if name in true else FALSE for name in theory.columns}
    assert formula_symbols(Solver(), [theory.rules[0].formula], symbols) == [FALSE if error else TRUE]


def is_determined(theory):
    signature, models = theory.signature, models_of(theory)
    free = [*range(len(signature.outputs)), *range(signature.visible, signature.compiled)]
    return len(np.unique(models[:, free], axis=0)) == len(np.unique(models[:, : signature.compiled], axis=0))


def test_a_derived_variable_is_refused_just_when_it_is_not_determined():
    rng, verdicts = np.random.default_rng(0), []
    for _ in range(CASES):
        derived = [{"d": None}, {"s": ((), range(3))}, {"s": ((2,), range(2))}][rng.integers(3)]
        hidden = [{}, {"h": None}, {"h": ((), range(2))}][rng.integers(3)]
        signature = signature_of({"p": None, "t": ((1,), ("x", "y"))}, derived, hidden, sequence="t")
        theory = theory_of(signature, *(random_formula(rng, signature) for _ in range(rng.integers(1, 4))))
        verdicts.append((is_determined(theory), bool(definitions(theory))))
        if verdicts[-1][0]:
            require_determined(theory, "a.yaml")
        else:
            with pytest.raises(InputError, match="do not determine"):
                require_determined(theory, "a.yaml")
    assert len(set(verdicts)) == 4


def test_a_long_sum_is_determined_by_its_form_and_a_wrapped_one_is_not():
    assert len(definitions(addition(300, 301))[0].columns) == 3010
    require_determined(addition(2, 2, base=3, modulus=9), "a.yaml")
    with pytest.raises(
        InputError, match=r"s\[0\]\. .* With a=\[\d\], b=\[\d\], both are models:\n  s=\[\d, \d\]\n"
    ):
        require_determined(addition(1, 2, base=3, modulus=3), "a.yaml")


def allows(theory, values):
    """Whether a model has these values, for those of the variables that the theory knows."""
    signature, models = theory.signature, models_of(theory)
    wanted = {"p": values["p"], f"a={values['a']}": 1}
    wanted |= {f"t[{index}]={value}": 1 for index, value in enumerate(values["t"])}
    if "s" in values:
        wanted[f"s={values['s']}"] = 1
    tags = signature.declarations["t"]
    if not wanted.keys() <= signature.columns.keys():
        return False
    matching = (models[:, [signature.columns[name] for name in wanted]] == list(wanted.values())).all(axis=1)
    return bool((matching & (models[:, tags.start : tags.stop].sum(axis=1) == len(values["t"]))).any())


def test_diff_matches_variables_by_name_and_values_by_value():
    rng, relations = np.random.default_rng(0), set()

    def random_theory(is_sequence):
        numbers = [range(2), range(1, 3), range(3)][rng.integers(3)]
        tags = [("x", "y"), ("y", "x"), ("x",)][rng.integers(3)]
        outputs = [("p", None), ("a", ((), numbers)), ("t", ((int(rng.integers(1, 3)),), tags))]
        signature = signature_of(
            dict(outputs[:: rng.choice([1, -1])]),
            {"s": ((), range(2))} if rng.random() < 0.5 else None,
            {"h": ((), range(3))} if rng.random() < 0.3 else None,
            sequence="t" if is_sequence else None,
        )
        return theory_of(signature, *(random_formula(rng, signature) for _ in range(rng.integers(2))))

    for _ in range(CASES // 3):
        a, b = random_theory(True), random_theory(rng.random() < 0.7)
        axes = {"p": [0, 1], "a": [0, 1, 2], "t": [list(t) for t in ("", "x", "y", "xx", "xy", "yx", "yy")]}
        axes |= {"s": [0, 1]} if a.signature.derived and b.signature.derived else {}
        states = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
        allowed = [[state for state in states if allows(theory, state)] for theory in (a, b)]
        found = diff_theories(lambda *progress: None, a, b)
        relations.add(found["relation"])
        for key, (own, other) in (("only_a", allowed), ("only_b", allowed[::-1])):
            alone = [state for state in own if state not in other]
            assert found[key] in alone if alone else found[key] is None
    assert relations >= {"stricter", "weaker", "neither"}


def test_one_hot_booleans_are_not_taken_to_have_one_value():
    valued = Theory(signature_of({"c": ((), ("red", "blue"))}))
    loose = theory_of(Signature(("c=red", "c=blue")), Variable("c=red") | Variable("c=blue"))
    found = diff_theories(lambda *progress: None, valued, loose)
    assert (found["relation"], found["only_b"]) == ("stricter", {"c=red": 1, "c=blue": 1})


def test_a_conflict_lists_only_the_users_rules():
    red, blue, p = map(Variable, ("c=red", "c=blue", "p"))
    theory = theory_of(signature_of({"c": ((), ("red", "blue")), "p": None}), red, p, And([blue]))
    assert describe_conflict(theory).splitlines()[1:] == ["  rule0", "  rule2"]
