"""An experiment: every method from every seed, on the same data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean, median, stdev
from typing import Any

import numpy as np

from semc.errors import CheckError, InputError
from semc.formats.notes import log_notes
from semc.logic.weight_names import weight_names
from semc.query.arrays import UNKNOWN
from semc.train.config import Config
from semc.train.data.splits import Splits, load_splits
from semc.train.fit import History, fit, initial_model, stop_on, tiling_for, trainable
from semc.train.gradient_check import TOLERANCE, gradient_error
from semc.train.methods import Method, takes_mined_rules
from semc.train.metrics import Metrics, constant_prediction, evaluate, score
from semc.train.mined import MinedRules
from semc.train.model import Model

Progress = Callable[[str, int, int, int], None]  # the method, the seed, epochs done, epochs at most
CONSTANT = "constant"


@dataclass(frozen=True)
class Run:
    method: str
    seed: int
    metrics: Metrics  # on the test rows
    history: History
    scores: dict[str, np.ndarray]  # the weights and costs that were learned

    @property
    def seconds_per_step(self) -> float:
        """The median, which leaves out the kernels' one-off compilation."""
        return median(self.history.step_seconds)

    def as_json(self) -> dict[str, Any]:
        history = self.history
        return {
            "method": self.method,
            "seed": self.seed,
            "metrics": self.metrics,
            "scores": {name: numbers.tolist() for name, numbers in self.scores.items()},
            "epoch": history.epoch,
            "validation": history.validation.get(history.epoch),
            "trajectory": [{"epoch": epoch, **terms} for epoch, terms in history.terms.items()],
            "seconds_per_step": self.seconds_per_step,
            "seconds_per_epoch": self.seconds_per_step * len(history.step_seconds) / len(history.objective),
        }


class Experiment:
    """Creating one reads and checks everything, so that no mistake waits until training has begun."""

    def __init__(self, config: Config) -> None:
        self.config, self.splits = config, load_splits(config, seed=0)
        self.methods = self._methods_on(self.splits)
        self.mined: list[MinedRules] = []  # of each split so far
        self.runs: list[Run] = []
        self.gradient_errors: dict[str, float] = {}
        self._constants: list[Metrics] = []
        for method in self.methods:
            self._check_labels(method)
            tiling_for(config, self.splits, method)
            self._check_stopping(method)
            if config.training.check_gradient:
                self._check_gradient(method)

    def run(self, progress: Progress = lambda *_: None) -> Iterator[tuple[Run, Model]]:
        """Train, yielding each run as it finishes."""
        for seed in range(self.config.seeds):
            splits = self._splits_of(seed)
            methods = self.methods if splits is self.splits else self._methods_on(splits)
            if not seed or splits is not self.splits:
                self._constants.append(score(splits, splits.test, constant_prediction(splits)))
                self.mined += [splits.mined] if splits.mined else []
            for method in methods:
                model, history = fit(self.config, splits, method, seed, partial(progress, method.name, seed))
                metrics = evaluate(model, splits, splits.test)
                self.runs.append(Run(method.name, seed, metrics, history, model.learned_scores))
                yield self.runs[-1], model

    def by_method(self) -> dict[str, list[Run]]:
        grouped: dict[str, list[Run]] = {}
        for run in self.runs:
            grouped.setdefault(run.method, []).append(run)
        return grouped

    def summary(self) -> dict[str, dict[str, dict[str, float]]]:
        """For the constant prediction and each method, the mean and standard deviation of each metric."""
        samples = {CONSTANT: self._constants} | {
            method: [run.metrics | {"seconds_per_step": run.seconds_per_step} for run in runs]
            for method, runs in self.by_method().items()
        }
        return {
            method: {name: _spread([metrics[name] for metrics in found]) for name in found[0]}
            for method, found in samples.items()
        }

    def learned_scores(self) -> dict[str, dict[str, dict[str, float]]]:
        """For each method that learns any, the mean and standard deviation of each weight and cost."""
        constraint = self.splits.constraint
        names, scores = weight_names(constraint.theory), constraint.signature.scores
        return {
            method: {
                names[scores[name].start + at]: _spread([float(run.scores[name].flat[at]) for run in runs])
                for name, numbers in runs[0].scores.items()
                for at in range(numbers.size)
            }
            for method, runs in self.by_method().items()
            if runs[0].scores
        }

    def as_json(self) -> dict[str, Any]:
        return {
            "runs": [run.as_json() for run in self.runs],
            "summary": self.summary(),
            "scores": self.learned_scores(),
            "rows": {part: len(getattr(self.splits, part)) for part in ("train", "validation", "test")},
            "gradient_check": self.gradient_errors,
            "mined": [mined.as_json() for mined in self.mined],
            "exact": self.splits.constraint.exact,
        }

    def _methods_on(self, splits: Splits) -> list[Method]:
        with_mined = splits.mined.constraint if splits.mined else splits.constraint
        return [
            Method(name, own, with_mined if takes_mined_rules(name, own) else splits.constraint)
            for name, own in self.config.methods.items()
        ]

    def _splits_of(self, seed: int) -> Splits:
        redrawn = seed and self.config.data.resample
        return load_splits(self.config, seed, self.splits.constraint) if redrawn else self.splits

    def _check_labels(self, method: Method) -> None:
        signature, is_known = self.splits.constraint.signature, self.splits.train.states != UNKNOWN
        outputs, derived, _ = np.hsplit(is_known, [len(signature.outputs), signature.visible])
        if method.name == "baseline" and not outputs[:, ~self.splits.given[: outputs.shape[1]]].any():
            raise InputError(
                "only derived variables have labels, and baseline cannot learn from those: "
                "use semantic or layer"
            )
        if method.name == "fuzzy" and not derived.all(axis=1).any():
            raise InputError(
                "fuzzy needs rows that label every derived variable, and no training row does: "
                "use semantic or layer"
            )

    def _check_stopping(self, method: Method) -> None:
        criterion = stop_on(self.config, method)
        if criterion != "last" and not len(self.splits.validation):
            raise InputError(
                f"stopping on {criterion} needs validation rows: raise data.validation, or stop on 'last'"
            )

    def _check_gradient(self, method: Method) -> None:
        if not self.splits.constraint.exact:
            log_notes([f"the gradient of {method.name} is not checked, since the constraint is split"])
            return
        splits = trainable(self.splits, method)
        error = gradient_error(initial_model(self.config, splits, method, seed=0), splits.train)
        self.gradient_errors[method.name] = error
        if not error <= TOLERANCE:
            raise CheckError(f"the gradient of {method.name} is {error:.1e} away from central differences")


def _spread(values: Sequence[float]) -> dict[str, float]:
    return {"mean": fmean(values), "std": stdev(values) if len(values) > 1 else 0.0}
