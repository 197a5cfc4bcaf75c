"""Solve sudokus whose clues are images of digits. FOLDER holds MNIST's four files, gzipped or not:

python examples/torch_sudoku.py FOLDER                  # the constraint as the last layer
python examples/torch_sudoku.py FOLDER --method fuzzy   # or as a fuzzy penalty
python examples/torch_sudoku.py FOLDER --method none
"""

import json
import random
from pathlib import Path

import click
import torch
from idx import read_split
from sudokus import BLANK, puzzle
from torch import Tensor, nn
from torch_addition import lenet

import semc
from semc.torch import ConstraintLayer, FuzzyLoss

BLANKS = 41


def rules() -> list[semc.Formula]:
    cell = semc.integer("cell", 1, 9, shape=(9, 9))
    boxes = [cell[r : r + 3, c : c + 3] for r in (0, 3, 6) for c in (0, 3, 6)]
    return [semc.all_different(house) for i in range(9) for house in (cell[i, :], cell[:, i], boxes[i])]


def puzzles(count: int, rng: random.Random) -> tuple[Tensor, Tensor]:
    """Clues and solutions, each (count, 9, 9)."""
    return torch.tensor([puzzle(rng, BLANKS) for _ in range(count)]).view(count, 2, 9, 9).unbind(1)


def read(model: nn.Module, clues: Tensor, images: Tensor, classes: Tensor) -> Tensor:
    """(..., 9, 9, 9) logits, from a random image of each clue. A blank cell prefers no digit."""
    digits, counts = clues[clues != BLANK], classes.bincount()
    places = (counts.cumsum(0) - counts)[digits] + (torch.rand(len(digits)) * counts[digits]).long()
    logits = torch.zeros(*clues.shape, 9)
    logits[clues != BLANK] = model(images[classes.argsort(stable=True)[places], None])[:, 1:]
    return logits


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--method", type=click.Choice(["layer", "fuzzy", "none"]), default="layer", show_default=True)
@click.option("--weight", default=0.1, show_default=True, help="Of the layer's loss, or the penalty.")
@click.option("--steps", default=1000, show_default=True, help="Of training, on two puzzles each.")
@click.option("--tests", default=1000, show_default=True, help="How many puzzles are scored.")
@click.option("--validate", is_flag=True, help="Hold out a sixth of the training images, and score those.")
@click.option("--seed", default=0, show_default=True)
def main(folder, method, weight, steps, tests, validate, seed) -> None:
    torch.manual_seed(seed)
    train, test = read_split(folder, "train"), read_split(folder, "t10k")
    if validate:
        train, test = zip(*(part.tensor_split([len(part) * 5 // 6]) for part in train), strict=True)
    clues, solutions = puzzles(min(steps, 500), random.Random(f"train {seed}"))

    alpha = semc.compile(rules(), split=True, whole_work=0)
    layer, penalty, model = ConstraintLayer(alpha), FuzzyLoss(alpha), lenet()
    optimiser = torch.optim.Adam(model.parameters(), 2e-3, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for rows in torch.randint(len(clues), (steps, 2)):
        logits = read(model, clues[rows], *train)
        cells = nn.functional.cross_entropy(logits.movedim(-1, 1), solutions[rows] - 1, reduction="none")
        loss = cells.sum((1, 2)).mean()  # without this, the rules would excuse a misread digit
        if method != "none":
            loss = loss + weight * (layer(logits, solutions[rows]) if method == "layer" else penalty(logits))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()

    clues, solutions = puzzles(tests, random.Random(f"{'validate' if validate else 'test'} {seed}"))
    with torch.no_grad():
        logits = torch.cat([read(model, some, *test) for some in clues.split(50)])
    alone, constrained = logits.argmax(-1) + 1, layer.predict(logits)
    hits = {"digit_accuracy": (alone == clues)[clues != BLANK]}
    hits["all_clues_read"] = ((alone == clues) | (clues == BLANK)).flatten(1).all(1)
    for name, grids in (("alone", alone), ("constrained", constrained)):
        hits[f"valid_{name}"] = torch.tensor(alpha.satisfied(grids.numpy()))
        hits[f"right_{name}"] = (grids == solutions).flatten(1).all(1)
    run = {"method": method, "seed": seed}
    print(json.dumps(run | {name: round(own.double().mean().item(), 4) for name, own in hits.items()}))


if __name__ == "__main__":
    main()
