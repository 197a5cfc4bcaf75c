"""Reading users' tensors: with torch's operations, or as NumPy arrays where that is quicker."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from semc.errors import InputError
from semc.query.libraries import Library, NumPy, not_real

_FLOATS = (torch.float32, torch.float64)


class _Torch(Library):
    xp = torch

    def floats(self, value: Any, what: str) -> Tensor:
        if not isinstance(value, Tensor):
            raise InputError(f"{what} must be a tensor, and not {type(value).__name__}")
        if value.dtype in _FLOATS:
            return value
        if value.is_complex():
            raise not_real(what, f"they are of type {value.dtype}")
        return value.float()  # as the built-in losses do under autocast

    def beside(self, value: Any, like: Tensor, what: str) -> Tensor:
        if isinstance(value, Tensor):
            is_double = value.dtype == torch.float64  # which the device may lack
            return (value.to(like.dtype) if is_double else value).to(like.device)
        if isinstance(value, int | float):  # made on the device, where a copy would wait for it
            return torch.full((), value, dtype=like.dtype, device=like.device)
        cells = value.to_numpy() if hasattr(value, "to_numpy") else value
        try:
            return torch.tensor(cells, dtype=like.dtype, device=like.device)
        except (TypeError, ValueError) as error:
            raise not_real(what, error) from None

    def cast(self, array: Tensor, dtype: Any) -> Tensor:
        return array.to(dtype)

    def placement(self, like: Tensor) -> dict[str, Any]:
        return {"device": like.device}


class _OnHost(NumPy):
    def floats(self, value: Any, what: str) -> np.ndarray:
        return TORCH.floats(value, what).numpy(force=True)

    def float_matrix(self, value: Any, width: int) -> np.ndarray | None:
        is_matrix = type(value) is Tensor and value.dtype in _FLOATS and value.shape[1:] == (width,)
        return value.numpy(force=True) if is_matrix else None

    def beside(self, value: Any, like: Any, what: str) -> np.ndarray:
        if isinstance(value, Tensor):
            return (value.float() if value.dtype is torch.bfloat16 else value).numpy(force=True)
        return super().beside(value, like, what)


TORCH, ON_HOST = _Torch(), _OnHost()


def as_arrays(value: Any) -> Any:
    """With NumPy arrays in place of tensors, also inside mappings."""
    if isinstance(value, Mapping):
        return {key: as_arrays(inner) for key, inner in value.items()}
    return ON_HOST.beside(value, None, "") if isinstance(value, Tensor) else value
