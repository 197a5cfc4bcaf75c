"""Random constraints, each written twice: as YAML for semc, and as plain Python for the oracle.

To cross a new feature with all the others, write a function that adds it to a `Problem`, and name it in
`FEATURES` and in some of test_crossed.py's `MIXES`.
"""

import json
import math
from collections.abc import Callable
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from oracle import graph_rule_holds
from valued import source_of

import semc
from semc.logic.formula import Graph
from semc.logic.graph_rules import Connected, DirectedPath, NodePath, Region, SimplePath, SpanningTree


class Variable(NamedTuple):
    """In a state, its value is a tuple with an integer for each cell."""

    name: str
    shape: tuple = ()
    domain: range | None = None  # None for Booleans
    is_sequence: bool = False

    @property
    def cell_width(self):
        return 1 if self.domain is None else len(self.domain)

    def options(self):
        sizes = range(self.shape[0] + 1) if self.is_sequence else [math.prod(self.shape)]
        return [cells for size in sizes for cells in product(self.domain or (0, 1), repeat=size)]


class Atom(NamedTuple):
    text: str
    holds: Callable


class Score(NamedTuple):
    default: np.ndarray
    counts: Callable
    sign: int = 1  # -1 for a cost


class Problem:
    def __init__(self, features, rng):
        self.rng, self.outputs, self.derived, self.scores = rng, [], [], {}
        self.source = {"variables": [], "derived": [], "hidden": [], "constraints": {}, "scores": {}}
        self.atoms, self.rules, self.definitions = [], [], {}
        self.softmax = []  # the arguments of `with_softmax`
        self.groups = []  # Boolean cells under one softmax: a name, and the cells' numbers
        for name, add in FEATURES.items():
            if name in features:
                add(self)
        self._add_clause()
        self.models = self._models()

    def compiled(self, backend):
        theory = source_of(json.dumps({key: part for key, part in self.source.items() if part})).theory
        alpha = semc.compile(theory, backend=backend)
        return alpha.with_softmax(*self.softmax) if self.softmax else alpha

    def declare(self, declaration, variable, *atoms):
        self.source["variables"].append(declaration)
        self.outputs.append(variable)
        self.atoms += [Atom(*atom) for atom in atoms]

    def state(self, text):
        self.source["constraints"][f"rule{len(self.source['constraints'])}"] = text

    def score(self, name, formula, shape, counts):
        weights = self.rng.integers(-8, 9, shape) / 8
        self.source["scores"][name] = {"formula": formula, "weight": weights.tolist()}
        self.scores[name] = Score(weights, counts)

    def pick(self, count):
        chosen = self.rng.choice(len(self.atoms), count, replace=count > len(self.atoms))
        return [self.atoms[index] for index in chosen]

    def _add_clause(self):
        a, b, c = self.pick(3)
        self.state(f"({a.text}) and ({b.text}) -> not ({c.text})")
        self.rules.append(lambda s: not (a.holds(s) and b.holds(s) and c.holds(s)))

    def _models(self):
        names, models = [variable.name for variable in self.outputs], []
        for values in product(*(variable.options() for variable in self.outputs)):
            state = dict(zip(names, values, strict=True))
            state |= {name: (int(define(state)),) for name, define in self.definitions.items()}
            if all(rule(state) for rule in self.rules):
                models.append(state)
        return models


def booleans(problem):
    problem.declare("p", Variable("p"), ("p", lambda s: s["p"][0]))
    problem.declare(
        "q[2]",
        Variable("q", (2,)),
        ("not q[0]", lambda s: not s["q"][0]),
        ("q[0] or q[1]", lambda s: any(s["q"])),
    )


def tags(problem):
    problem.declare(
        {"tag[..3]": ["O", "B-X", "I-X"]},
        Variable("tag", (3,), range(3), is_sequence=True),
        ('any(t == "I-X" for t in tag)', lambda s: 2 in s["tag"]),
        ("tag[1] != O", lambda s: len(s["tag"]) > 1 and s["tag"][1] != 0),
        ("length(tag) >= 2", lambda s: len(s["tag"]) >= 2),
    )
    problem.state("bio(tag)")
    problem.rules.append(lambda s: (0, 2) not in pairwise((0, *s["tag"])))


def named(problem):
    problem.declare(
        {"colour": ["red", "green", "blue"]},
        Variable("colour", (), range(3)),
        ("colour == red", lambda s: s["colour"] == (0,)),
        ("colour != blue", lambda s: s["colour"] != (2,)),
    )


def bits(problem):
    problem.declare(
        "lit[..3]",
        Variable("lit", (3,), is_sequence=True),
        ("lit[0]", lambda s: s["lit"][:1] == (1,)),
        ("at_least(2, lit)", lambda s: sum(s["lit"]) >= 2),
        ("not lit[2]", lambda s: s["lit"][2:] != (1,)),
    )


def integers(problem):
    problem.declare(
        {"n[2]": "2..4"},
        Variable("n", (2,), range(2, 5)),
        ("n[0] <= n[1]", lambda s: s["n"][0] <= s["n"][1]),
        ("(n[0] + n[1]) % 2 == 0", lambda s: sum(s["n"]) % 2 == 0),
        ("n[1] > 2", lambda s: s["n"][1] > 2),
    )


def softmax_array(problem):
    problem.declare(
        "g[2, 3]",
        Variable("g", (2,), range(3)),
        ("g[0, 1] or g[1, 1]", lambda s: 1 in s["g"]),
        ("not g[1, 0]", lambda s: s["g"][1] != 0),
        ("not g[0, 2]", lambda s: s["g"][0] != 2),
    )
    problem.softmax.append("g")


def softmax_list(problem):
    problem.declare("h[3]", Variable("h", (3,)), ("h[0]", lambda s: s["h"][0]), ("h[1]", lambda s: s["h"][1]))
    problem.softmax.append(["h[2]", "h[0]"])
    problem.groups.append(("h", [0, 2]))
    problem.rules.append(lambda s: s["h"][0] != s["h"][2])


def graphs(problem):
    """A triangle with a tail, whose edges and nodes are both as many as the variables."""
    pairs = ((0, 1), (1, 2), (0, 2), (2, 3))
    problem.source["graphs"] = {
        "kite": [list(pair) for pair in pairs],
        "arrows": {"edges": [list(pair) for pair in pairs], "directed": True},
    }
    first, last = (1, 0, 0, 0), (0, 0, 0, 1)

    def atom(text, kind, *constants):
        return text, lambda s: graph_rule_holds(kind, Graph(4, pairs), (*s["w"], *constants))

    atoms = [
        atom("path(kite, w, [0, 3])", SimplePath, 1, 0, 0, 1),
        atom("directed_path(arrows, w, [0, 3])", DirectedPath, *first, *last),
        atom("node_path(kite, w, [0, 3])", NodePath, 1, 0, 0, 1),
        atom("spanning_tree(kite, w)", SpanningTree),
        atom("connected(kite, w, terminals=[0, 1])", Connected, 1, 1, 0, 0),
        ("matching(kite, w)", lambda s: sum(s["w"]) < 2 or s["w"] == (1, 0, 0, 1)),
    ]
    problem.declare("w[4]", Variable("w", (4,)), *atoms)
    text, holds = atom("connected(kite, nodes=w)", Region)
    problem.state(text)
    problem.rules.append(holds)


def derived(problem):
    a, b = problem.pick(2)
    problem.source["derived"] += [{"d": "1..4"}, "e"]
    problem.derived += [Variable("d", (), range(1, 5)), Variable("e")]
    problem.state(f"(d == 1) <-> ({a.text})")
    problem.state(f"(d == 3) <-> (not ({a.text}) and ({b.text}))")
    problem.state("d != 4")
    problem.state(f"e <-> (({a.text}) <-> ({b.text}))")
    problem.definitions["d"] = lambda s: 1 if a.holds(s) else 3 if b.holds(s) else 2
    problem.definitions["e"] = lambda s: bool(a.holds(s)) == bool(b.holds(s))
    problem.atoms.append(Atom("e", lambda s: s["e"][0]))


def hidden(problem):
    a, b = problem.pick(2)
    problem.source["hidden"].append("spare")
    problem.state(f"spare -> ({a.text})")
    problem.state(f"spare or not ({b.text})")
    problem.rules.append(lambda s: a.holds(s) or not b.holds(s))


def scores(problem):
    a, b, c = problem.pick(3)
    problem.score("each", f"[{a.text}, {b.text}]", (2,), lambda s: [bool(a.holds(s)), bool(b.holds(s))])
    problem.score("both", f"sum([{a.text}, {c.text}])", (), lambda s: bool(a.holds(s)) + bool(c.holds(s)))


def transitions(problem):
    name, _, domain, _ = next(found for found in problem.outputs if found.name in ("tag", "n"))

    def steps(state):
        return [list(pairwise(state[name])).count(pair) for pair in product(domain, repeat=2)]

    problem.score("step", f"transitions({name})", (3, 3), steps)
    problem.score("start", f"first({name})", (3,), lambda s: [s[name][:1] == (v,) for v in domain])
    problem.score("end", f"last({name})", (3,), lambda s: [s[name][-1:] == (v,) for v in domain])


def soft(problem):
    a, b = problem.pick(2)
    problem.source["constraints"]["usually"] = {"rule": f"({a.text}) and ({b.text})", "cost": 1.5}
    problem.scores["usually"] = Score(np.array(1.5), lambda s: not (a.holds(s) and b.holds(s)), sign=-1)


# In the order in which they are added: variables first, since the others speak of them.
FEATURES = {
    feature.__name__: feature
    for feature in (
        *(booleans, tags, named, bits, integers, softmax_array, softmax_list, graphs),
        *(derived, hidden, scores, transitions, soft),
    )
}
