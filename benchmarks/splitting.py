"""Split constraints: how long they take to compile, how far off they are, and how quick their loss is."""

import json
import logging
from pathlib import Path

import jax
import numpy as np
import torch

import semc
import semc.jax
from benchmarks import constraints
from benchmarks.measure import Setting, Table, command, milliseconds
from semc.torch import SemanticLoss

_ROWS = 32
_LINES, _BOXES = "for i in range(9) for j in range(9)", "for r in [0, 3, 6] for c in [0, 3, 6]"
SUDOKUS = {
    "9×9 sudoku, Booleans": (
        "x[9, 9, 9]",
        [
            *(f"all(exactly_one(x[{line}]) {_LINES})" for line in ("i, j, :", "i, :, j", ":, i, j")),
            f"all(exactly_one(x[r:r+3, c:c+3, d]) {_BOXES} for d in range(9))",
        ],
    ),
    "9×9 sudoku, integers": (
        {"x[9, 9]": "1..9"},
        [
            *(f"all(all_different(x[{line}]) for i in range(9))" for line in ("i, :", ":, i")),
            f"all(all_different(x[r:r+3, c:c+3]) {_BOXES})",
        ],
    ),
}
_TOO_LARGE = SUDOKUS | {
    "50×50 permutation": ("x[50, 50]", ["permutation(x)"]),
    "node paths, 12×12 with diagonals": (
        "x[12, 12]",
        ["node_path(grid(12, 12, diagonals=true), x, [0, 143])"],
    ),
}
_SMALL = {  # with the budget for a part, which forces a split
    "14×14 permutation": ("x[14, 14]", ["permutation(x)"], 20_000),
    "10×10 permutation, by lines": ("x[10, 10]", ["permutation(x)"], 0),
    "edge paths, 6×6": ("x[60]", ["path(grid(6, 6), x, [0, 35])"], 300),
    "node paths, 7×7 with diagonals": ("x[49]", ["node_path(grid(7, 7, diagonals=true), x, [0, 48])"], 300),
    "directed paths, 6×6": ("x[120]", ["directed_path(grid(6, 6, directed=true), x, [0, 35])"], 300),
    "perfect matchings, 8×8": ("x[112]", ["matching(grid(8, 8), x, perfect=true)"], 300),
    "spanning trees, 6×6": ("x[60]", ["spanning_tree(grid(6, 6), x)"], 300),
    "spanning trees, 8×8": ("x[112]", ["spanning_tree(grid(8, 8), x)"], 20_000),
    "connected edges, 6×6": ("x[60]", ["connected(grid(6, 6), x)"], 300),
    "connected edges, 8×8": ("x[112]", ["connected(grid(8, 8), x)"], 20_000),
    "connected corners, 8×8": ("x[112]", ["connected(grid(8, 8), x, terminals=[0, 7, 56, 63])"], 20_000),
    "connected nodes, 9×9": ("x[81]", ["connected(grid(9, 9), nodes=x)"], 20_000),
}


def run(setting: Setting) -> list[Table]:
    logging.getLogger("semc").setLevel(logging.ERROR)
    return [*_compiles_and_losses(setting), _errors(setting)]


def _source(variables: object, rules: list[str]) -> Path:
    path = Path(f"rule{len(list(Path().glob('rule*.yaml')))}.yaml")
    path.write_text(json.dumps({"variables": [variables], "constraints": rules}))
    return path


def _compiles_and_losses(setting: Setting) -> list[Table]:
    compiles = Table("split-compile", ["Constraint", "Result", "Edges", "Seconds", "MiB"])
    losses = Table("split-loss", ["Constraint", "NumPy", "torch", "JAX"])
    sources = {name: _source(*each) for name, each in _TOO_LARGE.items()} | constraints.hard(setting)
    for name, source in sources.items():
        reading = ["--ignore-header"] * (name not in _TOO_LARGE)
        done = command("compile", source, "-o", "a.semc", "--split", "--no-cache", "--json", *reading)
        [made] = json.loads(done.output)["artifacts"]
        compiles.add(name, "whole" if made["exact"] else made["reason"], made["edges"], *done[:2])
        if name in _TOO_LARGE:
            losses.add(name, *_loss_times(semc.load("a.semc"), setting.seed))
    return [compiles, losses]


def _loss_times(alpha: semc.Constraint, seed: int) -> list[float]:
    """At random logits, where the messages take longest to settle."""
    z = np.random.default_rng(seed).normal(size=(_ROWS, len(alpha.variables))).astype(np.float32)
    module, tensor = SemanticLoss(alpha), torch.tensor(z, requires_grad=True)
    in_jax = jax.jit(jax.grad(lambda logits: semc.jax.semantic_loss(alpha, logits).mean()))
    calls = (
        lambda: alpha.loss_and_grad(logits=z),
        lambda: module(tensor).backward(),
        lambda: in_jax(z).block_until_ready(),
    )
    return [milliseconds(call, 1) for call in calls]


def _errors(setting: Setting) -> Table:
    measures = [f"{kind}: {what}" for kind in ("Trained", "Random") for what in ("loss, %", "marginals")]
    table = Table("split-error", ["Constraint", "Parts", "Network's exact match, %", "True loss", *measures])
    cases = {
        name: (_source(variables, rules), edges, {}) for name, (variables, rules, edges) in _SMALL.items()
    }
    for path in constraints.published(setting):
        cases[path.stem] = path, None, {"ignore_header": True}
    for name, (source, part_edges, reading) in cases.items():
        if_quick = {} if name in _SMALL else {"split": True, "whole_work": 1}
        whole = semc.compile(source, **if_quick, **reading)
        if not whole.exact or len(whole.variables) > 1000 or whole.circuit.edges < 1000:
            continue
        budget = whole.circuit.edges // 4 if part_edges is None else part_edges
        split = semc.compile(source, split=True, whole_work=0, part_edges=budget, **reading)
        trained, labels = _trained_logits(whole, setting.seed)
        noise = np.random.default_rng(setting.seed).normal(size=trained.shape)
        right = 100 * float(((trained > 0) == labels).all(axis=1).mean())
        errors = [error for logits in (trained, noise) for error in _error(whole, split, logits)]
        table.add(
            name, len(split.artifact.parts.uses), right, float(whole.loss(logits=trained).mean()), *errors
        )
    table.summary = [
        "; ".join(
            f"{each}: mean {np.mean(table.column(each)):.2g}, worst {max(table.column(each)):.2g}"
            for each in pair
        )
        + "."
        for pair in (measures[:2], measures[2:])
    ]
    return table


def _trained_logits(whole: semc.Constraint, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Of new rows, with their labels. The network sees a model through noise, and knows no rule."""
    width = len(whole.variables)
    torch.manual_seed(seed)
    labels = torch.tensor(whole.sample(4200, logits=np.zeros(width), seed=seed), dtype=torch.float32)
    hidden = torch.nn.Sequential(torch.nn.Linear(width, 256), torch.nn.ReLU(), torch.nn.Linear(256, width))
    direct = torch.nn.Linear(width, width)
    optimizer = torch.optim.Adam([*hidden.parameters(), *direct.parameters()], 0.003)

    def logits_of(rows: torch.Tensor) -> torch.Tensor:
        seen = 2 * rows - 1 + 0.5 * torch.randn_like(rows)
        return hidden(seen) + direct(seen)

    for _ in range(600):
        rows = labels[torch.randint(4000, (128,))]
        optimizer.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(logits_of(rows), rows).backward()
        optimizer.step()
    return logits_of(labels[4000:]).detach().double().numpy(), labels[4000:].numpy()


def _error(whole: semc.Constraint, split: semc.Constraint, logits: np.ndarray) -> tuple[float, float]:
    """Each is a mean over the rows."""
    loss = np.abs(split.loss(logits=logits) / whole.loss(logits=logits) - 1).mean()
    return 100 * float(loss), float(
        np.abs(split.marginals(logits=logits) - whole.marginals(logits=logits)).mean()
    )
