"""A multilayer perceptron whose parameters lie in one flat array."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from semc.query.arrays import sigmoid
from semc.train.config import Activation
from semc.train.tiling import Tiling

Elementwise = Callable[[np.ndarray], np.ndarray]

# Each function, and its derivative in terms of its own result.
_ACTIVATIONS: dict[Activation, tuple[Elementwise, Elementwise]] = {
    "relu": (lambda x: np.maximum(x, 0), lambda y: y > 0),
    "tanh": (np.tanh, lambda y: 1 - y * y),
    "sigmoid": (sigmoid, lambda y: y * (1 - y)),
}


def parameter_count(sizes: Sequence[int]) -> int:
    return sum((inputs + 1) * outputs for inputs, outputs in pairwise(sizes))


class Network:
    """Any parameters after the layers' are `shared`: they start each row's outputs, whatever its inputs."""

    def __init__(
        self,
        sizes: Sequence[int],
        activation: Activation,
        parameters: np.ndarray,
        tiling: Tiling | None = None,
    ) -> None:
        self.tiling = tiling
        self.sizes, self.activation, self.parameters = tuple(sizes), activation, parameters
        self._function, self._derivative = _ACTIVATIONS[activation]
        self.layers, self.shared = self._layers_of(parameters), parameters[parameter_count(sizes) :]

    @classmethod
    def initial(
        cls,
        sizes: Sequence[int],
        activation: Activation,
        dtype: str,
        rng: np.random.Generator,
        tiling: Tiling | None = None,
    ) -> "Network":
        """Drawn layer by layer, so that networks differing only in output width share the rest."""
        network = cls(sizes, activation, np.zeros(parameter_count(sizes), dtype), tiling)
        for weights, _ in network.layers:
            weights[:] = rng.normal(0, len(weights) ** -0.5, weights.shape)
        return network

    def with_shared(self, shared: np.ndarray) -> "Network":
        own = self.parameters[: parameter_count(self.sizes)]
        return self.with_parameters(np.concatenate([own, shared], dtype=own.dtype))

    def with_parameters(self, parameters: np.ndarray) -> "Network":
        return Network(self.sizes, self.activation, parameters, self.tiling)

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return self.forward(inputs)[0]

    def forward(
        self, inputs: np.ndarray, dropout: float = 0, rng: np.random.Generator | None = None
    ) -> tuple[np.ndarray, Elementwise]:
        """The outputs, and a function from a gradient by them to the gradient by the parameters."""
        seen, slopes = [self.tiling.split_inputs(inputs) if self.tiling else inputs], []
        for weights, bias in self.layers[:-1]:
            hidden = self._function(seen[-1] @ weights + bias)
            slope = self._derivative(hidden)
            if dropout and rng:
                kept = (rng.random(hidden.shape, np.float32) >= dropout) * np.float32(1 / (1 - dropout))
                hidden, slope = hidden * kept, slope * kept
            seen.append(hidden)
            slopes.append(slope)

        def backward(upstream: np.ndarray) -> np.ndarray:
            gradient = np.empty_like(self.parameters)
            by_shared, upstream = np.hsplit(upstream, [len(self.shared)])
            gradient[parameter_count(self.sizes) :] = by_shared.sum(axis=0)
            upstream = self.tiling.split_outputs(upstream) if self.tiling else upstream
            for depth, (by_weights, by_bias) in reversed(list(enumerate(self._layers_of(gradient)))):
                np.matmul(seen[depth].T, upstream, out=by_weights)
                upstream.sum(axis=0, out=by_bias)
                if depth:
                    upstream = (upstream @ self.layers[depth][0].T) * slopes[depth - 1]
            return gradient

        weights, bias = self.layers[-1]
        outputs = seen[-1] @ weights + bias
        outputs = self.tiling.joined_outputs(outputs) if self.tiling else outputs
        if len(self.shared):
            outputs = np.hstack([np.broadcast_to(self.shared, (len(outputs), len(self.shared))), outputs])
        return outputs, backward

    def _layers_of(self, flat: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Views of each layer's weights and bias."""
        layers, start = [], 0
        for inputs, outputs in pairwise(self.sizes):
            block = flat[start : (start := start + (inputs + 1) * outputs)].reshape(inputs + 1, outputs)
            layers.append((block[:-1], block[-1]))
        return layers
