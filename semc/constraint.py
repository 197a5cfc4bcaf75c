"""A compiled constraint, and everything that NumPy users ask of it."""

from __future__ import annotations

import math
import operator
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from semc import limits, semiring
from semc.artifact.file import Artifact
from semc.circuit.circuit import Circuit
from semc.engine import queries
from semc.errors import InputError
from semc.files import write_atomically
from semc.forks import cached_property, no_fork, once
from semc.logic.theory import Theory
from semc.options import solver_work
from semc.query.arrays import UNKNOWN, is_state
from semc.query.batch import Batch
from semc.query.distribution import CircuitDistribution
from semc.query.forms import Context, Form, Forms
from semc.query.libraries import NUMPY
from semc.query.states import Given, StateReader
from semc.query.top_k import top_k

if TYPE_CHECKING:
    from semc.split.distribution import SplitDistribution

Floats = NDArray[np.floating]
Numbers = NDArray[np.number]  # zeros and ones if flat, and otherwise integers
ByName = Mapping[str, ArrayLike]
_NO_CONTEXT = Context()


class Conditions(TypedDict, total=False):
    given: Given  # fixed values: by name, or as whole states
    scores: ByName | None  # weights and costs, for every row or for each
    lengths: ArrayLike | ByName | None  # of sequences
    mask: ArrayLike | ByName | None  # or whether each of their positions is kept


class Arrays(Conditions, total=False):
    """Exactly one of these: flat, in a declaration's own shape, or as a DataFrame."""

    probs: ArrayLike | None
    logits: ArrayLike | None


class NamedArrays(Conditions, total=False):
    probs: ByName | None
    logits: ByName | None


class TopK[States](NamedTuple):
    states: States  # with an axis of K after the leading ones, best first
    log_prob: Floats  # (..., K), conditioned; -inf where a row has fewer than K possible models


class Best[States](NamedTuple):
    states: States  # always valid
    proved: NDArray[np.bool_]  # for each row: whether no valid state is more probable


class Constraint:
    """A certified circuit over named outputs. Get one from `semc.compile` or `semc.load`.

    Queries take `probs=` or `logits=`, keep float32 as float32, and answer in the form that went in.
    `given=` fixes variables by name, once or for each row, with -1 for unknown.

    >>> import semc
    >>> a, b = semc.variables("a b")
    >>> float(semc.compile(a | b).wmc(probs=[0.5, 0.5]))
    0.75
    """

    def __init__(self, artifact: Artifact) -> None:
        self.artifact, self.signature = artifact, artifact.signature
        self.variables = list(self.signature.outputs)
        self.forms = Forms(self.signature)
        self.split: SplitDistribution | None = None
        if artifact.parts:
            with no_fork():
                from semc.split import distribution as split

            self.split = split.SplitDistribution(artifact, self.forms.columns)
        self.distribution = self.split or CircuitDistribution(artifact.circuit, self.forms.columns)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.artifact.data, self.artifact.name)

    def __deepcopy__(self, memo: object) -> Constraint:
        return self  # it never changes

    def __repr__(self) -> str:
        sizes = f"{len(self.variables):,} variables, {self.artifact.edges:,} edges"
        return f"<Constraint: {sizes}, {self.backend}{'' if self.exact else ', approximate'}>"

    def _repr_html_(self) -> str:
        with no_fork():
            from semc.logic.notebook import theory_html
        sizes = {"variables": len(self.variables), "edges": self.artifact.edges}
        return theory_html(self.theory, {**sizes, "backend": self.backend})

    @property
    def backend(self) -> str:
        return self.artifact.header.backend

    @property
    def exact(self) -> bool:
        """False if it was compiled in parts, so that its loss and marginals are approximate."""
        return self.split is None

    @property
    def circuit(self) -> Circuit:
        return self.artifact.circuit

    @property
    def theory(self) -> Theory:
        """The source formula."""
        return self.artifact.theory

    @property
    def scores(self) -> dict[str, Floats]:
        """The source's weight of each score, and its cost of each soft rule."""
        return {name: np.array(default) for name, default in self.forms.default_scores.items()}

    @cached_property
    def model_count(self) -> int:
        if not self.exact:
            raise self.artifact.needs_whole("the model count")
        return semiring.evaluate(self.circuit, semiring.COUNTING)

    def save(self, path: str | os.PathLike[str]) -> None:
        write_atomically(Path(path), self.artifact.data)

    @overload
    def wmc(self, **inputs: Unpack[Arrays]) -> Floats: ...
    @overload
    def wmc(self, **inputs: Unpack[NamedArrays]) -> Floats: ...
    def wmc(self, **inputs: Any) -> Any:
        """The probability that the constraint holds."""
        with np.errstate(over="ignore"):  # scores can make it exceed 1
            return np.exp(-self.loss(**inputs))

    @overload
    def loss(self, **inputs: Unpack[Arrays]) -> Floats: ...
    @overload
    def loss(self, **inputs: Unpack[NamedArrays]) -> Floats: ...
    def loss(self, **inputs: Any) -> Any:
        """The semantic loss, -log WMC, in nats."""
        batch, form, are_probs = self._read(**inputs)
        query = queries.LOSS_OF_PROBS if are_probs else queries.LOSS
        return self.forms.per_row(form, self.distribution.run(query, batch)[0])

    @overload
    def lower_bound(self, **inputs: Unpack[Arrays]) -> Floats: ...
    @overload
    def lower_bound(self, **inputs: Unpack[NamedArrays]) -> Floats: ...
    def lower_bound(self, **inputs: Any) -> Any:
        """What the true loss is at least: the largest loss of one part, or the loss itself if it is exact."""
        if not self.split:
            return self.loss(**inputs)
        batch, form = self._logits(**inputs)
        return self.forms.per_row(form, self.split.lower_bound(batch))

    @overload
    def loss_and_grad(
        self, *, of: Literal["loss", "wmc"] = ..., **inputs: Unpack[Arrays]
    ) -> tuple[Floats, Floats]: ...
    @overload
    def loss_and_grad(
        self, *, of: Literal["loss", "wmc"] = ..., **inputs: Unpack[NamedArrays]
    ) -> tuple[Floats, dict[str, Floats]]: ...
    def loss_and_grad(self, *, of: Literal["loss", "wmc"] = "loss", **inputs: Any) -> tuple[Any, Any]:
        """The loss, and the gradient of the loss or of the WMC with respect to the input given."""
        if of != "loss" and of != "wmc":
            raise InputError(f"of must be 'loss' or 'wmc', not {of!r}")
        batch, form, are_probs = self._read(**inputs)
        by_probs = queries.GRADIENT_BY_PROBS if of == "loss" else queries.WMC_GRADIENT_BY_PROBS
        loss, gradient = self.distribution.run(by_probs if are_probs else queries.GRADIENT, batch)
        if of == "wmc" and not are_probs:
            gradient = 0 - np.exp(-loss)[:, None] * gradient
        return self.forms.per_row(form, loss), self.forms.gradient(form, gradient)

    @overload
    def marginals(self, **inputs: Unpack[Arrays]) -> Floats: ...
    @overload
    def marginals(self, **inputs: Unpack[NamedArrays]) -> dict[str, Floats]: ...
    def marginals(self, **inputs: Any) -> Any:
        """Each value's probability under the conditioned distribution."""
        batch, form = self._logits(**inputs)
        flows = self.distribution.conditioned(queries.MARGINALS, batch)[1]
        return self.forms.marginals(form, flows[:, self.forms.score_weights :])

    @overload
    def expected_counts(self, **inputs: Unpack[Arrays]) -> dict[str, Floats]: ...
    @overload
    def expected_counts(self, **inputs: Unpack[NamedArrays]) -> dict[str, Floats]: ...
    def expected_counts(self, **inputs: Any) -> Any:
        """For each weight, how many of its formulas hold on average; for a soft rule, how often it breaks.

        It is the loss's gradient by a cost, and minus its gradient by a weight.
        """
        batch, form = self._logits(**inputs)
        return self.forms.by_score(form, self.distribution.conditioned(queries.MARGINALS, batch)[1])

    @overload
    def entropy(self, **inputs: Unpack[Arrays]) -> Floats: ...
    @overload
    def entropy(self, **inputs: Unpack[NamedArrays]) -> Floats: ...
    def entropy(self, **inputs: Any) -> Any:
        """Of the conditioned distribution, in nats."""
        batch, form = self._logits(**inputs)
        return self.forms.per_row(form, self.distribution.conditioned(queries.ENTROPY, batch)[0])

    @overload
    def mode(self, **inputs: Unpack[Arrays]) -> Numbers: ...
    @overload
    def mode(self, **inputs: Unpack[NamedArrays]) -> dict[str, Numbers]: ...
    def mode(self, **inputs: Any) -> Any:
        """The most probable model. If the constraint is split, see `best`."""
        batch, form = self._logits(**inputs)
        return self.forms.states(NUMPY, form, self.distribution.conditioned(queries.BEST, batch)[1])

    @overload
    def best(self, *, work: float | None = ..., **inputs: Unpack[Arrays]) -> Best[Numbers]: ...
    @overload
    def best(
        self, *, work: float | None = ..., **inputs: Unpack[NamedArrays]
    ) -> Best[dict[str, Numbers]]: ...
    def best(self, *, work: float | None = None, **inputs: Any) -> Best[Any]:
        """A model for each row, and whether it is proved to be the most probable.

        Only a split constraint can fail to prove that. Its solver may do `work` for each row: 1 by default,
        which is about a second's worth.
        """
        batch, form = self._logits(**inputs)
        work = solver_work(work)  # an exact constraint needs none, and so keeps within any
        if self.split:
            ranked, _, proved = self.split.ranked(1, batch, work)
            states, proved = ranked[:, 0], proved[:, 0]
        else:
            states = self.distribution.conditioned(queries.BEST, batch)[1]
            proved = np.ones(len(states), np.bool_)
        return Best(self.forms.states(NUMPY, form, states), self.forms.per_row(form, proved))

    @overload
    def top_k(self, k: int, **inputs: Unpack[Arrays]) -> TopK[Numbers]: ...
    @overload
    def top_k(self, k: int, **inputs: Unpack[NamedArrays]) -> TopK[dict[str, Numbers]]: ...
    def top_k(self, k: int, **inputs: Any) -> TopK[Any]:
        """The k most probable models, or as many as any row has."""
        batch, form = self._logits(**inputs)
        k, rows = _count(k, "k", batch), len(batch.inputs)
        states, log_prob, _ = self.ranked(k, batch)
        found = int((log_prob > -math.inf).any(axis=0).sum()) if rows else k
        states = states[:, :found].reshape(rows * found, states.shape[2])
        return TopK(
            self.forms.states(NUMPY, form, states, (found,)), log_prob[:, :found].reshape(*form.batch, found)
        )

    @overload
    def sample(
        self, n: int = ..., *, seed: int | np.random.Generator | None = ..., **inputs: Unpack[Arrays]
    ) -> Numbers: ...
    @overload
    def sample(
        self, n: int = ..., *, seed: int | np.random.Generator | None = ..., **inputs: Unpack[NamedArrays]
    ) -> dict[str, Numbers]: ...
    def sample(self, n: int = 1, *, seed: int | np.random.Generator | None = None, **inputs: Any) -> Any:
        """Independent draws from the conditioned distribution, along an axis of n after the leading ones."""
        batch, form = self._logits(**inputs)
        n, key = _count(n, "n", batch), int(_default_rng()(seed).integers(2**63))
        return self.forms.states(
            NUMPY, form, self.distribution.conditioned(queries.SAMPLE, batch, n, key)[1], (n,)
        )

    @overload
    def log_prob(self, states: ArrayLike | ByName, **inputs: Unpack[Arrays]) -> Floats: ...
    @overload
    def log_prob(self, states: ArrayLike | ByName, **inputs: Unpack[NamedArrays]) -> Floats: ...
    def log_prob(self, states: ArrayLike | ByName, **inputs: Any) -> Any:
        """Under the conditioned distribution: -inf for a state that is no model. A -1 is summed out."""
        batch, form = self._logits(**inputs)
        self.distribution.conditioned(queries.LOSS, batch)
        if not form.batch:  # one row of inputs serves any number of states
            form = form._replace(batch=self.forms.form_of_states(states).batch, frame=None)
            batch = batch.map(lambda row: np.repeat(row, math.prod(form.batch), axis=0))
        labels = StateReader(self.forms, form, NUMPY, batch.inputs).labels(states)
        return self.forms.per_row(
            form, 0 - self.distribution.run(queries.LABEL_COST, batch._replace(labels=labels))[0]
        )

    def satisfied(
        self,
        states: ArrayLike | ByName,
        *,
        given: Given = None,
        lengths: ArrayLike | ByName | None = None,
        mask: ArrayLike | ByName | None = None,
    ) -> NDArray[np.bool_]:
        """Whether each state obeys the constraint and what is given. A -1 may take any value, or none."""
        form = self.forms.form_of_states(states)
        nothing = np.empty((math.prod(form.batch), 0), np.float32)
        reader = StateReader(self.forms, form, NUMPY, nothing)
        known = reader.labels(states, "states")
        fixed = reader.given(given, reader.ends(lengths, mask, default=UNKNOWN))
        agrees: Any = True
        if fixed is not None:
            fixed = np.pad(fixed, [(0, 0), (known.shape[1] - fixed.shape[1], 0)], constant_values=UNKNOWN)
            agrees = ~((known == 1) & (fixed == 0) | (known == 0) & (fixed == 1)).any(axis=1)
            is_replaced = (known < 0) & is_state(known) | ~is_state(fixed)  # the engine refuses a stray value
            known = np.where(is_replaced, fixed, known)
        shortfall = self.distribution.run(queries.HOLDS, Batch(nothing, known, spans=form.spans))[0]
        return self.forms.per_row(form, (shortfall < math.inf) & agrees)

    def with_softmax(self, *groups: str | Iterable[str]) -> Constraint:
        """This constraint for a network whose outputs in each group go through one softmax.

        A group is a list of variable names, or an array's name, which makes one group along its last
        axis. Unless the constraint already makes exactly one of a group true, that is compiled in.
        """
        with no_fork():
            from semc.softmax import with_groups

        return Constraint(with_groups(self.artifact, self.distribution, self.forms.ports, groups))

    def ranked(
        self, k: int, batch: Batch, work: float | None = None
    ) -> tuple[np.ndarray, np.ndarray, NDArray[np.bool_]]:
        """Of a flat batch: (rows, k, columns) models, their log-probabilities, and which ranks are proved."""
        work = solver_work(work)
        if self.split:
            return self.split.top_k(k, batch, work)
        states, log_prob = top_k(self.distribution, k, batch)
        return states, log_prob, np.ones(log_prob.shape, np.bool_)

    def _read(self, probs: Any = None, logits: Any = None, **context: Any) -> tuple[Batch, Form, bool]:
        """The batch, its form, and whether it holds probabilities."""
        if (probs is None) == (logits is None):
            raise InputError("pass exactly one of probs= and logits=")
        values, what = (logits, "logits") if probs is None else (probs, "probs")
        batch, form = self.forms.read(NUMPY, values, what, Context(**context) if context else _NO_CONTEXT)
        return batch, form, logits is None

    def _logits(self, **inputs: Any) -> tuple[Batch, Form]:
        batch, form, are_probs = self._read(**inputs)
        return self.distribution.logits_of(batch) if are_probs else batch, form


def _restored(data: bytes, name: str, softmax: Sequence[Sequence[int]] = ()) -> Constraint:
    """Pickles name this function. Those of format 1 keep their softmax groups beside the artifact."""
    artifact = Artifact(data, name)
    return Constraint(Artifact(artifact.data_with_softmax(softmax), name) if softmax else artifact)


@once
def _default_rng() -> Callable[[Any], np.random.Generator]:
    """NumPy imports its generators on first use, and a fork must wait for that."""
    return np.random.default_rng


def _count(count: int, name: str, batch: Batch) -> int:
    if operator.index(count) < 1:
        raise InputError(f"{name} must be at least 1, not {count}")
    limits.RESULT_VALUES.check(int(count) * batch.inputs.size)
    return int(count)
