"""Reading MNIST's IDX files, for the examples that use images."""

import gzip
from pathlib import Path

import click
import numpy as np
import torch
from torch import Tensor


def read_split(folder: Path, name: str) -> tuple[Tensor, Tensor]:
    """Standardised images and their classes. `name` is "train" or "t10k"."""
    images = _read(folder, f"{name}-images").float()
    images = (images - images.mean((1, 2), keepdim=True)) / images.std((1, 2), keepdim=True).clamp(min=1)
    return images, _read(folder, f"{name}-labels").long()


def _read(folder: Path, prefix: str) -> Tensor:
    paths = sorted(folder.glob(f"{prefix}*ubyte*"))
    if not paths:
        raise click.UsageError(f"{folder} has no file named {prefix}-idx?-ubyte")
    data = gzip.decompress(paths[0].read_bytes()) if paths[0].suffix == ".gz" else paths[0].read_bytes()
    shape = np.frombuffer(data, ">u4", data[3], offset=4)
    return torch.tensor(np.frombuffer(data, np.uint8, offset=4 + 4 * len(shape)).reshape(shape))
