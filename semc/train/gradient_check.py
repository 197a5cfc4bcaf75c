"""Checking a whole objective's gradient against central differences."""

import numpy as np

from semc.formats.tables.examples import Examples
from semc.train.model import Model
from semc.train.network import parameter_count

WEIGHTS, STEP, TOLERANCE = 12, 1e-5, 1e-6
_MOST_ROWS = 256


def gradient_error(model: Model, rows: Examples) -> float:
    """The largest difference, in float64, at weights spread evenly through the network and the scores."""
    network = model.network.with_parameters(model.network.parameters.astype(np.float64))
    batch = model.encoder.batch(rows, "float64")
    batch = batch.take(np.argsort(~batch.labelled, kind="stable")[:_MOST_ROWS])
    outputs, backward = network.forward(batch.inputs)
    gradient = backward(model.method.objective(outputs, batch)[1])

    def moved(weight: int, step: float) -> float:
        parameters = network.parameters.copy()
        parameters[weight] += step
        return model.method.objective(network.with_parameters(parameters)(batch.inputs), batch)[0]

    own, scores = parameter_count(network.sizes), len(network.shared)
    weights = np.concatenate(
        [np.linspace(0, own - 1, WEIGHTS), own + np.linspace(0, scores - 1, min(scores, WEIGHTS))]
    ).astype(int)
    differences = [(moved(weight, STEP) - moved(weight, -STEP)) / (2 * STEP) for weight in weights]
    return float(np.abs(gradient[weights] - differences).max())
