"""Semi-supervised image classification, with and without the exactly-one semantic loss.

The recipe follows Xu et al., ICML 2018. FOLDER holds the four MNIST-format files, gzipped or not:

    python examples/torch_images.py FOLDER --weight 0.5
    python examples/torch_images.py FOLDER --weight 0

The last sixth of the training images is held out. Choose the weight on it, with `--validate`.
"""

import json
import time
from itertools import pairwise
from pathlib import Path

import click
import torch
from idx import read_split
from torch import Tensor, nn

import semc
from semc.torch import SemanticLoss

HALF_BATCH, SIDE, CROP = 32, 28, 25


def augment(images: Tensor) -> Tensor:
    """Add noise, cut out a random 25×25 window, and put it in the middle, which shifts the image."""
    count, device = len(images), images.device
    corners = torch.randint(SIDE - CROP + 1, (2, count, 1), device=device)
    rows, columns = corners + torch.arange(CROP, device=device)
    windows = images[torch.arange(count, device=device)[:, None, None], rows[:, :, None], columns[:, None, :]]
    before = (SIDE - CROP) // 2
    return nn.functional.pad(windows + 0.3 * torch.randn_like(windows), [before, SIDE - CROP - before] * 2)


def network() -> nn.Module:
    layers: list[nn.Module] = [nn.Flatten()]
    for inputs, outputs in pairwise([SIDE * SIDE, 1000, 500, 250, 250, 250]):
        layers += [nn.Linear(inputs, outputs), nn.ReLU()]
    return nn.Sequential(*layers, nn.Dropout(0.5), nn.Linear(250, 10))


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--labels", default=100, show_default=True, help="Labelled images, evenly over the classes.")
@click.option("--weight", default=0.5, show_default=True, help="Of the semantic loss.")
@click.option("--steps", default=20_000, show_default=True)
@click.option("--minutes", type=float, help="Stop early after this long.")
@click.option("--validate", is_flag=True, help="Score the held-out images, and not the test images.")
@click.option("--seed", default=0, show_default=True)
@click.option("--device", default="cuda" if torch.cuda.is_available() else "cpu")
def main(folder, labels, weight, steps, minutes, validate, seed, device) -> None:
    torch.manual_seed(seed)
    torch.set_flush_denormal(True)  # Adam's state for dead units decays into them, and they are slow
    images, classes = (part.to(device) for part in read_split(folder, "train"))
    kept = len(images) * 5 // 6
    scored_images, scored_classes = (
        (images[kept:], classes[kept:]) if validate else read_split(folder, "t10k")
    )
    shuffled = torch.randperm(kept, device=device)
    labelled = torch.cat([shuffled[classes[shuffled] == digit][: labels // 10] for digit in range(10)])
    targets = nn.functional.one_hot(classes, 10).float()

    alpha = semc.compile(semc.exactly_one(semc.array("class", 10)))
    model, semantic_loss = network().to(device), SemanticLoss(alpha)
    optimiser = torch.optim.Adam(model.parameters(), 1e-4, fused=True)
    started, step = time.monotonic(), 0
    while step < steps and (minutes is None or time.monotonic() - started < 60 * minutes):
        known = labelled[torch.randint(len(labelled), (HALF_BATCH,), device=device)]
        unknown = torch.randint(kept, (HALF_BATCH,), device=device)
        logits = model(augment(images[torch.cat([known, unknown])]))
        loss = nn.functional.binary_cross_entropy_with_logits(
            logits[:HALF_BATCH], targets[known], reduction="sum"
        )
        loss = loss / HALF_BATCH + weight * semantic_loss(logits)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        step += 1

    with torch.no_grad():
        logits = model.eval()(scored_images.to(device)).cpu()
    accuracy = (logits.argmax(1) == scored_classes.cpu()).float().mean().item()
    violations = 1 - alpha.satisfied((logits > 0).numpy()).mean()
    run = {"weight": weight, "seed": seed, "steps": step}
    print(json.dumps(run | {"accuracy": accuracy, "violation_rate": violations}))


if __name__ == "__main__":
    main()
