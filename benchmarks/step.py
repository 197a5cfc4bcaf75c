"""What each loss and layer adds to a training step in torch, beside what cross-entropy adds."""

import statistics
import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

import semc
from benchmarks import constraints
from benchmarks.measure import Setting, Table, ratios
from semc.torch import ConstraintLayer, HierarchyLayer, SemanticLoss

_CLASSES, _FEATURES, _HIDDEN = 700, 80, 256
_TURNS, _STEPS = 40, 6
_LOSSES = "Semantic loss", "Conditioned layer", "Max layer"


def run(setting: Setting) -> list[Table]:
    rng = np.random.default_rng(setting.seed)
    columns = ["Step alone", "Cross-entropy", *_LOSSES, *(f"{name}, ratio" for name in _LOSSES)]
    table = Table("step", ["Hierarchy", "Batch", *columns])
    shapes = {"tree": constraints.hierarchy(rng, _CLASSES), "DAG": constraints.hierarchy(rng, _CLASSES, 20)}
    for path in constraints.generated(setting, **shapes):
        alpha = semc.compile(path)
        semantic, conditioned, highest = SemanticLoss(alpha), ConstraintLayer(alpha), HierarchyLayer(alpha)
        for rows in (128, 768):
            labels = torch.tensor(alpha.sample(rows, logits=np.zeros(_CLASSES), seed=setting.seed)).float()
            alone, *others = _steps(
                rows,
                [
                    _nothing(rows),
                    lambda z, y=labels: nn.functional.binary_cross_entropy_with_logits(z, y).backward(),
                    lambda z, loss=semantic: loss(z).backward(),
                    lambda z, y=labels, layer=conditioned: layer(z, y).backward(),
                    lambda z, y=labels, layer=highest: layer(z, y).backward(),
                ],
            )
            added = [each - alone for each in others]
            table.add(path.stem, rows, alone, *added, *(each / added[0] for each in added[1:]))
    table.summary = [ratios(name, table.column(name)) for name in columns[-3:]]
    return [table]


def _nothing(rows: int) -> Callable[[Tensor], None]:
    gradient = torch.full((rows, _CLASSES), 1e-6)
    return lambda z: z.backward(gradient)


def _steps(rows: int, backwards: list[Callable[[Tensor], None]]) -> list[float]:
    """The median milliseconds of a step with each. They take turns, and the weights do not move."""
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(_FEATURES, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, _CLASSES))
    optimizer, features = torch.optim.Adam(network.parameters(), 0.0), torch.randn(rows, _FEATURES)
    times: list[list[float]] = [[] for _ in backwards]
    for _ in range(_TURNS):
        for own, backward in zip(times, backwards, strict=True):
            for step in range(_STEPS):
                started = time.perf_counter()
                optimizer.zero_grad()
                backward(network(features))
                optimizer.step()
                own += [time.perf_counter() - started] * (step > 0)
    return [1000 * statistics.median(own) for own in times]
