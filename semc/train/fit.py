"""Training one network with one method from one seed."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from semc.errors import InputError
from semc.formats.tables.examples import Examples
from semc.train.config import Config, StopOn
from semc.train.data.splits import Splits
from semc.train.methods import Method, Minibatch
from semc.train.metrics import evaluate
from semc.train.model import Encoder, Model
from semc.train.network import Network
from semc.train.optimizer import Optimizer
from semc.train.states import are_valid, outputs_in_use
from semc.train.tiling import Tiling, tiling_of

OnEpoch = Callable[[int, int], None]  # epochs done, and the most that there will be
_WEIGHTS, _BATCHES = 1, 2  # independent random streams of one seed, which differ from that of the data


@dataclass
class History:
    objective: list[float] = field(default_factory=list)  # each epoch's mean over its steps
    validation: dict[int, dict[str, float | None]] = field(default_factory=dict)  # by epoch
    terms: dict[int, dict[str, float | None]] = field(default_factory=dict)  # at the start of an epoch
    step_seconds: list[float] = field(default_factory=list)
    epoch: int = 0  # whose weights were kept


def stop_on(config: Config, method: Method) -> StopOn:
    return method.config.stop_on or config.training.stop_on


def tiling_for(config: Config, splits: Splits, method: Method) -> Tiling | None:
    if config.network.features_per_variable is None:
        return None
    if method.name == "spl":
        raise InputError(
            "spl has outputs that belong to no variable, so it cannot take features_per_variable"
        )
    constraint = splits.constraint
    in_use = max(
        outputs_in_use(constraint, rows.states) for rows in (splits.train, splits.validation, splits.test)
    )
    return tiling_of(
        constraint.signature, len(splits.train.feature_names), config.network.features_per_variable, in_use
    )


def trainable(splits: Splits, method: Method) -> Splits:
    """Without the training rows that break a mined rule, as the validation rows of a refit may."""
    return replace(splits, train=_obeying(splits, splits.train, method))


def initial_model(config: Config, splits: Splits, method: Method, seed: int) -> Model:
    tiling = tiling_for(config, splits, method)
    encoder = Encoder.fitted(splits.train, splits.given, config.data.standardize, tiling)
    first, last = (tiling.features, tiling.values) if tiling else (len(encoder.fill), method.width)
    sizes = first, *config.network.hidden, last
    rng = np.random.default_rng([seed, _WEIGHTS])
    network = Network.initial(sizes, config.network.activation, config.network.dtype, rng, tiling)
    return Model(encoder, network.with_shared(method.source_weights), method.for_labels(splits.train.states))


def fit(
    config: Config, splits: Splits, method: Method, seed: int, on_epoch: OnEpoch
) -> tuple[Model, History]:
    epochs = config.training.epochs
    if not config.training.refit:
        return _train(config, splits, method, seed, epochs, on_epoch)
    merged = replace(
        splits, train=splits.train.joined(splits.validation), validation=splits.test.take(np.arange(0))
    )
    if stop_on(config, method) == "last":
        return _train(config, merged, method, seed, epochs, on_epoch)
    _, history = _train(config, splits, method, seed, epochs, on_epoch)
    return _train(config, merged, method, seed, history.epoch, on_epoch)[0], history


# Overflow is reported once, as divergence.
@np.errstate(over="ignore", invalid="ignore")
def _train(
    config: Config, splits: Splits, method: Method, seed: int, epochs: int, on_epoch: OnEpoch
) -> tuple[Model, History]:
    """`epochs` may stop short of the config's, which still set the schedule."""
    training, criterion = config.training, stop_on(config, method)
    splits = trainable(splits, method)
    model, history = initial_model(config, splits, method, seed), History()
    network, rng = model.network, np.random.default_rng([seed, _BATCHES])
    optimizer = Optimizer(config.optimizer, network.parameters, len(network.shared))
    model = replace(model, network=network.with_parameters(optimizer.result))
    examples, best, best_merit = model.batch(splits.train), model, -math.inf
    for epoch in range(1, epochs + 1):
        if epoch in training.report_epochs:
            history.terms[epoch] = _terms(model, splits.train)
        batches, values = list(_batches(examples.labelled, training.batch_size, rng)), []
        for step, index in enumerate(batches):
            started = time.perf_counter()
            value, gradient = _objective(config, network, model.method, examples.take(index), rng)
            optimizer.step(gradient, (epoch - 1 + step / len(batches)) / training.epochs)
            history.step_seconds.append(time.perf_counter() - started)
            values.append(value)
        _refuse_divergence(network.parameters, method)
        history.objective.append(float(np.mean(values)))
        on_epoch(epoch, epochs)
        if len(splits.validation) and (epoch % training.validate_every == 0 or epoch == epochs):
            history.validation[epoch] = found = _validate(model, splits, criterion)
            if criterion == "last" or (value_found := found[criterion]) is None:
                continue
            if (merit := -value_found if criterion == "loss" else value_found) >= best_merit:
                best = replace(model, network=network.with_parameters(optimizer.result.copy()))
                best_merit, history.epoch = merit, epoch
            elif training.patience and epoch - history.epoch >= training.patience:
                break
    history.epoch = history.epoch or epochs
    return best, history


def _batches(labelled: np.ndarray, size: int | None, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Every row once. Scarce labelled rows repeat, so that each batch has its share of them."""
    steps = math.ceil(len(labelled) / size) if size else 1
    known, unknown = (rng.permutation(np.flatnonzero(rows)) for rows in (labelled, ~labelled))
    least = steps * min(len(known), math.ceil((size or 0) / 2))
    parts = np.array_split(np.resize(known, max(len(known), least)), steps), np.array_split(unknown, steps)
    return map(np.concatenate, zip(*parts, strict=True))


def _objective(
    config: Config, network: Network, method: Method, batch: Minibatch, rng: np.random.Generator
) -> tuple[float, np.ndarray]:
    inputs = batch.inputs
    if config.network.input_noise:
        inputs = inputs + config.network.input_noise * rng.standard_normal(inputs.shape, np.float32)
    outputs, backward = network.forward(inputs, config.network.dropout, rng)
    _refuse_divergence(outputs, method)
    value, gradient = method.objective(outputs, batch)
    return value, backward(gradient)


def _refuse_divergence(values: np.ndarray, method: Method) -> None:
    if not np.isfinite(values).all():
        raise InputError(f"training with {method.name} diverged: lower optimizer.learning_rate")


def _terms(model: Model, rows: Examples) -> dict[str, float | None]:
    return {"supervised": model.supervised_loss(rows), "semantic": model.semantic_loss(rows)}


def _validate(model: Model, splits: Splits, criterion: StopOn) -> dict[str, float | None]:
    """The loss of a label that breaks a mined rule is infinite at every epoch, so it is left out."""
    metrics = evaluate(model, splits, splits.validation, with_auprc=criterion == "auprc")
    obeying = _obeying(splits, splits.validation, model.method)
    return {"loss": model.supervised_loss(obeying) if len(obeying) else None, **metrics}


def _obeying(splits: Splits, rows: Examples, method: Method) -> Examples:
    """All rows obey the given rules. Only mined ones can be broken."""
    if method.constraint is splits.constraint:
        return rows
    return rows.take(np.flatnonzero(are_valid(method.constraint, rows.states)))
