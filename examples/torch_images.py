"""Semi-supervised image classification, with and without the exactly-one semantic loss.

The recipe follows Xu et al., ICML 2018. FOLDER holds the four MNIST-format files, gzipped or not:

    python examples/torch_images.py FOLDER --labels 1000 --weight 0.0005
    python examples/torch_images.py FOLDER --labels 1000 --weight 0
"""

import gzip
import json
import time
from itertools import pairwise
from pathlib import Path

import click
import numpy as np
import torch
from torch import Tensor, nn

import semc
from semc.torch import SemanticLoss

HALF_BATCH, SIDE, CROP = 50, 28, 25


def read_idx(folder: Path, prefix: str) -> Tensor:
    paths = sorted(folder.glob(f"{prefix}*ubyte*"))
    if not paths:
        raise click.UsageError(f"{folder} has no file named {prefix}-idx?-ubyte")
    data = gzip.decompress(paths[0].read_bytes()) if paths[0].suffix == ".gz" else paths[0].read_bytes()
    shape = np.frombuffer(data, ">u4", data[3], offset=4)
    return torch.tensor(np.frombuffer(data, np.uint8, offset=4 + 4 * len(shape)).reshape(shape))


def read_split(folder: Path, name: str, device: str) -> tuple[Tensor, Tensor]:
    images = read_idx(folder, f"{name}-images").to(device, torch.float32)
    images = (images - images.mean((1, 2), keepdim=True)) / images.std((1, 2), keepdim=True).clamp(min=1)
    return images, read_idx(folder, f"{name}-labels").to(device, torch.int64)


def augment(images: Tensor) -> Tensor:
    """Add noise, and keep a random 25×25 window."""
    corners = torch.randint(SIDE - CROP + 1, (2, len(images), 1), device=images.device)
    offsets = torch.arange(SIDE, device=images.device) - corners
    rows, columns = (offsets >= 0) & (offsets < CROP)
    return (images + 0.3 * torch.randn_like(images)) * (rows[:, :, None] & columns[:, None, :])


def network() -> nn.Module:
    layers: list[nn.Module] = [nn.Flatten()]
    for inputs, outputs in pairwise([SIDE * SIDE, 1000, 500, 250, 250, 250]):
        layers += [nn.Linear(inputs, outputs), nn.ReLU()]
    return nn.Sequential(*layers, nn.Dropout(0.5), nn.Linear(250, 10))


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--labels", default=1000, show_default=True, help="Labelled images, evenly over the classes.")
@click.option("--weight", default=0.0005, show_default=True, help="Of the semantic loss.")
@click.option("--steps", default=50_000, show_default=True)
@click.option("--minutes", default=20.0, show_default=True, help="Stop early after this long.")
@click.option("--seed", default=0, show_default=True)
@click.option("--device", default="cuda" if torch.cuda.is_available() else "cpu")
def main(
    folder: Path, labels: int, weight: float, steps: int, minutes: float, seed: int, device: str
) -> None:
    torch.manual_seed(seed)
    (images, classes), (test_images, test_classes) = (
        read_split(folder, s, device) for s in ("train", "t10k")
    )
    shuffled = torch.randperm(len(images), device=device)
    labelled = torch.cat([shuffled[classes[shuffled] == digit][: labels // 10] for digit in range(10)])
    targets = nn.functional.one_hot(classes, 10).float()

    alpha = semc.compile(semc.exactly_one(semc.array("class", 10)))
    model, semantic_loss = network().to(device), SemanticLoss(alpha)
    optimiser = torch.optim.Adam(model.parameters(), 1e-4, fused=True)
    deadline, step = time.monotonic() + 60 * minutes, 0
    while step < steps and time.monotonic() < deadline:
        known = labelled[torch.randint(len(labelled), (HALF_BATCH,), device=device)]
        unknown = torch.randint(len(images), (HALF_BATCH,), device=device)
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
        logits = model.eval()(test_images).cpu()
    accuracy = (logits.argmax(1) == test_classes.cpu()).float().mean().item()
    violations = 1 - alpha.satisfied((logits > 0).numpy()).mean()
    print(
        json.dumps(
            {
                "weight": weight,
                "seed": seed,
                "steps": step,
                "accuracy": accuracy,
                "violation_rate": violations,
            }
        )
    )


if __name__ == "__main__":
    main()
