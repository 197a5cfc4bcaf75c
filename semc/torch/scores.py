"""A module's weights of scores, and its costs of soft rules."""

from collections.abc import Callable, Iterator
from typing import Self
from urllib.parse import quote

import torch
from torch import Tensor, nn

from semc.engine.portable.backend import backend_of
from semc.query.forms import Forms


class Scores(nn.Module):
    """Tensors by name. Unlike a `ParameterDict`, it takes any text as a name."""

    def __init__(self, forms: Forms, learned: bool) -> None:
        super().__init__()
        self._attributes = {name: self._attribute_for(name) for name in forms.default_scores}
        for name, default in forms.default_scores.items():
            if learned and not forms.signature.scores[name].is_fixed:
                self.register_parameter(
                    self._attributes[name],
                    nn.Parameter(torch.tensor(default, dtype=torch.get_default_dtype())),
                )
            else:
                self.register_buffer(self._attributes[name], torch.tensor(default), persistent=False)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Fixed weights are float64, unless they move to a device that has none."""
        if not backend_of(fn(torch.zeros(0, dtype=torch.float32))).has_float64:
            super()._apply(Tensor.float)
        return super()._apply(fn, recurse)

    def __getitem__(self, name: str) -> Tensor:
        return getattr(self, self._attributes[name])

    def __setitem__(self, name: str, value: Tensor) -> None:
        setattr(self, self._attributes[name], value)

    def __iter__(self) -> Iterator[str]:
        return iter(self._attributes)

    def __len__(self) -> int:
        return len(self._attributes)

    def keys(self) -> list[str]:
        return list(self._attributes)

    def values(self) -> list[Tensor]:
        return [self[name] for name in self._attributes]

    def items(self) -> list[tuple[str, Tensor]]:
        return [(name, getattr(self, attribute)) for name, attribute in self._attributes.items()]

    def extra_repr(self) -> str:
        return ", ".join(f"{name}: {tuple(weights.shape)}" for name, weights in self.items())

    def _attribute_for(self, name: str) -> str:
        """Its key in a `state_dict`, where a dot would separate modules."""
        escaped = quote(name, safe=" ").replace(".", "%2E")
        return f"%{escaped}" if hasattr(self, escaped) or escaped == "_attributes" else escaped
