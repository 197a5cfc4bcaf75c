"""Learn to read digits from the sums of numbers alone. FOLDER holds MNIST's four files, gzipped or not:

python examples/torch_addition.py FOLDER --digits 15
python examples/torch_addition.py FOLDER --digits 15 --supervised   # the ceiling: train on the digits
"""

import json
from pathlib import Path

import click
import torch
from idx import read_split
from torch import Tensor, nn

import semc
from semc.torch import SemanticLoss


def lenet() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 6, 5), nn.MaxPool2d(2), nn.ReLU(), nn.Conv2d(6, 16, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(256, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, 10)),
    ).to(memory_format=torch.channels_last)


def in_pairs(items: Tensor, digits: int) -> Tensor:
    """(examples, 2, digits, ...), with each item used once."""
    return items[: len(items) - len(items) % (2 * digits)].unflatten(0, (-1, 2, digits))


def sums_of(pairs: Tensor) -> Tensor:
    totals = (sum(int("".join(map(str, number))) for number in pair) for pair in pairs.tolist())
    return torch.tensor([[int(digit) for digit in f"{total:0{pairs.shape[2] + 1}}"] for total in totals])


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--digits", default=2, show_default=True, help="In each number.")
@click.option("--epochs", default=10, show_default=True)
@click.option("--batch", type=int, help="Sums in each step: by default 10, and fewer for long numbers.")
@click.option("--supervised", is_flag=True, help="Train on the digits' own labels.")
@click.option("--validate", is_flag=True, help="Hold out a sixth of the training images, and score those.")
@click.option("--seed", default=0, show_default=True)
def main(folder, digits, epochs, batch, supervised, validate, seed) -> None:
    torch.manual_seed(seed)
    train, test = read_split(folder, "train"), read_split(folder, "t10k")
    if validate:
        train, test = zip(*(part.tensor_split([len(part) * 5 // 6]) for part in train), strict=True)
    images, classes = (in_pairs(part, digits) for part in train)
    sums = sums_of(classes)

    a, b = (semc.integer(name, 0, 9, shape=digits) for name in "ab")
    s = semc.integer("s", 0, 9, shape=digits + 1)
    semantic_loss = SemanticLoss(semc.compile(semc.number(a) + semc.number(b) == semc.number(s), derived=s))

    model = lenet()
    optimiser = torch.optim.Adam(model.parameters(), 1e-3, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs)
    for _ in range(epochs):
        for rows in torch.randperm(len(images)).split(batch or min(10, max(1, 30 // digits))):
            logits = model(images[rows].reshape(-1, 1, 28, 28)).reshape(len(rows), 2, digits, 10)
            if supervised:
                loss = nn.functional.cross_entropy(logits.flatten(0, 2), classes[rows].flatten())
            else:
                loss = semantic_loss({"a": logits[:, 0], "b": logits[:, 1]}, given={"s": sums[rows]})
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        schedule.step()

    with torch.no_grad():
        read = model(test[0][:, None]).argmax(1)
    right = (sums_of(in_pairs(read, digits)) == sums_of(in_pairs(test[1], digits))).all(1)
    run = {"digits": digits, "supervised": supervised, "seed": seed}
    accuracies = {"digit_accuracy": read == test[1], "sum_accuracy": right}
    print(json.dumps(run | {name: hits.double().mean().item() for name, hits in accuracies.items()}))


if __name__ == "__main__":
    main()
