"""A module's weights of scores, and its costs of soft rules."""

from collections.abc import Callable, Iterator
from typing import Any, Self
from urllib.parse import quote

import torch
from torch import Tensor, nn

from semc.engine.portable.backend import backend_of
from semc.query.forms import Forms


class Scores(nn.Module):
    """Tensors by name. Unlike a `ParameterDict`, it takes any text as a name."""

    def __init__(self, forms: Forms, learned: bool) -> None:
        super().__init__()
        self._defaults = forms.default_scores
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
        """Fixed weights are float64, unless they move to a device that has none.

        They outlive `to_empty`, since no `state_dict` would bring them back.
        """
        fixed = self._fixed()
        if not backend_of(fn(torch.zeros(0, dtype=torch.float32))).has_float64:
            super()._apply(Tensor.float)
        super()._apply(fn, recurse)
        for name, weights in fixed.items():
            if self[name] is not weights:
                self[name].detach().copy_(weights.detach())
        return self

    def _load_from_state_dict(self, state: Any, prefix: str, metadata: dict[str, Any], *others: Any) -> None:
        if metadata.get("assign_to_params_buffers"):  # which is how a module leaves the meta device
            for name, weights in self._fixed().items():
                self[name] = weights
        super()._load_from_state_dict(state, prefix, metadata, *others)

    def _fixed(self) -> dict[str, Tensor]:
        """The source's weights stand for those on the meta device, which have no values."""
        return {
            name: torch.tensor(self._defaults[name], device="cpu") if weights.is_meta else weights
            for name, weights in self.items()
            if self._attributes[name] in self._buffers
        }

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
