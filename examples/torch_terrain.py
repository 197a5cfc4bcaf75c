"""Learn what terrain costs to cross from example shortest paths alone. The maps are generated:

python examples/torch_terrain.py                  # the constraint as the output layer
python examples/torch_terrain.py --method plain   # the same network with no constraint
python examples/torch_terrain.py --method fuzzy   # and with the fuzzy penalty
"""

import json
import math

import click
import numpy as np
import torch
from torch import Tensor, nn

import semc
from semc.torch import ConstraintLayer, FuzzyLoss

COSTS = np.array([0.8, 1.2, 5.3, 7.7, 9.2])  # of road, grass, forest, water and rock
COLOURS = np.array([[0.8, 0.7, 0.5], [0.4, 0.8, 0.3], [0.1, 0.4, 0.1], [0.2, 0.4, 0.9], [0.5, 0.5, 0.5]])
PIXELS, NOISE = 2, 0.1  # along a cell's side; in each channel
BATCH = 32


def cheapest_path(costs: np.ndarray) -> np.ndarray:
    """The cells of a cheapest path between opposite corners, with diagonal steps."""
    side = len(costs)
    reach = np.full((side + 2, side + 2), np.inf)  # the cost of reaching each cell, inside a border
    around = np.lib.stride_tricks.sliding_window_view(reach, (3, 3))
    reach[1, 1] = costs[0, 0]
    while ((onward := around.min((2, 3)) + costs) < reach[1:-1, 1:-1]).any():
        np.minimum(reach[1:-1, 1:-1], onward, out=reach[1:-1, 1:-1])
    cells, row, column = np.zeros((side, side), np.float32), side - 1, side - 1
    while not cells[0, 0]:
        cells[row, column] = 1
        down, right = divmod(around[row, column].argmin(), 3)
        row, column = row + down - 1, column + right - 1
    return cells


def maps(count: int, side: int, rng: np.random.Generator) -> tuple[Tensor, Tensor, Tensor]:
    """Pictures, costs and cheapest paths. Each cell has the terrain whose smooth random field is highest."""
    coarse = torch.tensor(rng.normal(size=(count, len(COSTS), side // 2, side // 2)))
    terrain = nn.functional.interpolate(coarse, (side, side), mode="bicubic").argmax(1).numpy()
    pictures = COLOURS[terrain.repeat(PIXELS, 1).repeat(PIXELS, 2)].transpose(0, 3, 1, 2)
    pictures = pictures - 0.5 + rng.normal(0, NOISE, pictures.shape)
    paths = np.stack([cheapest_path(costs) for costs in COSTS[terrain]])
    return torch.tensor(pictures).float(), torch.tensor(COSTS[terrain]), torch.tensor(paths)


def network(context: int, width: int = 32) -> nn.Module:
    """An output for each cell, which sees that many cells to each side."""
    layers = [nn.Conv2d(3, width, PIXELS, PIXELS), nn.ReLU()]
    for size in [1, 1, *[3] * context]:
        layers += [nn.Conv2d(width, width, size, padding="same"), nn.ReLU()]
    return nn.Sequential(*layers, nn.Conv2d(width, 1, 1), nn.Flatten(1, 2))


def as_logits(outputs: Tensor) -> Tensor:
    """Minus a positive cost for each cell, so that the best state is a cheapest path."""
    return -10 * nn.functional.softplus(outputs)


@click.command(help=__doc__)
@click.option("--method", type=click.Choice(["layer", "plain", "fuzzy"]), default="layer", show_default=True)
@click.option("--side", default=12, show_default=True)
@click.option("--rows", default=2000, show_default=True, help="Training maps. Half as many are scored.")
@click.option("--context", default=0, show_default=True, help="Further 3×3 layers in the network.")
@click.option("--epochs", default=8, show_default=True)
@click.option("--rate", default=0.01, show_default=True, help="The learning rate.")
@click.option("--weight", default=0.3, show_default=True, help="Of the fuzzy penalty.")
@click.option("--validate", is_flag=True, help="Score validation maps in place of the test maps.")
@click.option("--seed", default=0, show_default=True)
def main(method, side, rows, context, epochs, rate, weight, validate, seed) -> None:
    torch.manual_seed(seed)
    train, validation, test = np.random.default_rng(seed).spawn(3)
    pictures, _, paths = maps(rows, side, train)

    cell = semc.array("cell", side, side)
    route = semc.node_path(semc.grid(side, side, diagonals=True), cell, [0, side * side - 1])
    alpha = semc.compile(route, split=True)
    layer, penalty = ConstraintLayer(alpha), FuzzyLoss(route)

    model = network(context)
    optimiser = torch.optim.Adam(model.parameters(), rate)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs * math.ceil(rows / BATCH))
    for _ in range(epochs):
        for batch in torch.randperm(rows).split(BATCH):
            outputs = model(pictures[batch])
            if method == "layer":
                loss = layer(as_logits(outputs), paths[batch])
            else:
                loss = nn.functional.binary_cross_entropy_with_logits(outputs, paths[batch]) * side * side
                loss = loss + weight * penalty(outputs) if method == "fuzzy" else loss
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()

    pictures, costs, paths = maps(rows // 2, side, validation if validate else test)
    with torch.no_grad():
        outputs = model(pictures)
        found = layer.predict(as_logits(outputs)) if method == "layer" else outputs > 0
    valid = torch.tensor(alpha.satisfied(found.numpy()))
    optimal = valid & torch.isclose((costs * found).sum((1, 2)), (costs * paths).sum((1, 2)))
    shares = {"valid": valid, "optimal": optimal, "cells": found == paths}
    run = {"method": method, "seed": seed, "exact": alpha.exact}
    print(json.dumps(run | {name: hits.double().mean().item() for name, hits in shares.items()}))


if __name__ == "__main__":
    main()
