"""Gradient descent, Adam and AdamW, on one flat array of parameters."""

import math

import numpy as np

from semc.train.config import OptimizerConfig

_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-8
_BLOCK = 2**15  # parameters updated together, so that their temporaries stay in cache


class Optimizer:
    def __init__(self, config: OptimizerConfig, parameters: np.ndarray, scores: int = 0) -> None:
        """The last `scores` parameters are the scores' weights, which have their own rate and no decay."""
        own = len(parameters) - scores
        self._blocks = [
            (slice(start, min(start + _BLOCK, own)), config.learning_rate, config.weight_decay)
            for start in range(0, own, _BLOCK)
        ] + [(slice(own, None), config.score_learning_rate, 0.0)] * bool(scores)
        self._config, self._parameters, self._steps = config, parameters, 0
        self._mean, self._square = np.zeros_like(parameters), np.zeros_like(parameters)
        self.result = parameters.copy() if config.averaging else parameters  # the parameters to predict with

    def step(self, gradient: np.ndarray, progress: float) -> None:
        """`progress` runs from 0 to 1 over the whole of training."""
        config = self._config
        schedule = (1 + math.cos(math.pi * progress)) / 2 if config.schedule == "cosine" else 1
        self._steps += 1
        for block, full_rate, decay in self._blocks:
            parameters, slope, rate = self._parameters[block], gradient[block], full_rate * schedule
            if config.name == "adamw":
                parameters *= 1 - rate * decay
            elif decay:
                slope = slope + decay * parameters
            parameters -= rate * slope if config.name == "sgd" else self._adam_step(block, slope, rate)
            if config.averaging:
                share = (1 - config.averaging) / (1 - config.averaging**self._steps)
                self.result[block] += share * (parameters - self.result[block])

    def _adam_step(self, block: slice, slope: np.ndarray, rate: float) -> np.ndarray:
        mean, square = self._mean[block], self._square[block]
        mean += (1 - _BETA1) * (slope - mean)
        square += (1 - _BETA2) * (slope * slope - square)
        correction = math.sqrt(1 - _BETA2**self._steps)
        return (
            rate * correction / (1 - _BETA1**self._steps) * mean / (np.sqrt(square) + _EPSILON * correction)
        )
