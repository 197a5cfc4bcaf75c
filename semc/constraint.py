"""A compiled constraint, and everything that NumPy users ask of it."""

from __future__ import annotations

import math
import operator
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from semc import limits, semiring
from semc.artifact.file import Artifact
from semc.engine.tasks import Task
from semc.errors import InputError
from semc.files import write_atomically
from semc.logic.theory import Theory
from semc.query.arrays import (
    UNKNOWN,
    as_rows,
    check_labels_shape,
    check_states,
    check_width,
    floats,
    in_blocks,
)
from semc.query.distribution import Distribution
from semc.query.evidence import Given, evidence_of, span_of
from semc.query.softmax import Groups
from semc.query.top_k import top_k


class TopK(NamedTuple):
    states: np.ndarray  # (..., K, variables), best first
    log_prob: np.ndarray  # (..., K), conditioned; -inf where a row has fewer than K possible models


class Constraint:
    """A certified circuit over named Boolean outputs. Get one from `semc.compile` or `semc.load`.

    Queries take `probs=` or `logits=` of shape (..., variables), and keep float32 as float32. `given=`
    fixes variables: it maps a variable or array name to 0, 1 or -1 (unknown), once or for each row.

    >>> import semc
    >>> a, b = semc.variables("a b")
    >>> float(semc.compile(a | b).wmc(probs=[0.5, 0.5]))
    0.75
    """

    def __init__(self, artifact: Artifact, softmax: Sequence[Sequence[int]] = ()) -> None:
        self.artifact, self.circuit, self.names = artifact, artifact.circuit, Theory(artifact.signature)
        self.variables = list(artifact.signature.outputs)
        self._softmax = softmax
        self.distribution = Distribution(
            self.circuit, Groups(softmax, len(self.variables)) if softmax else None
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.artifact.data, self.artifact.name, self._softmax)

    def __deepcopy__(self, memo: object) -> Constraint:
        return self  # it never changes

    def __repr__(self) -> str:
        return (
            f"<Constraint: {len(self.variables):,} variables, {self.circuit.edges:,} edges, {self.backend}>"
        )

    @property
    def backend(self) -> str:
        return self.artifact.header.backend

    @property
    def theory(self) -> Theory:
        """The source formula."""
        return self.artifact.theory

    @cached_property
    def model_count(self) -> int:
        return semiring.evaluate(self.circuit, semiring.COUNTING)

    def save(self, path: str | os.PathLike[str]) -> None:
        write_atomically(Path(path), self.artifact.data)

    def wmc(
        self, *, probs: ArrayLike | None = None, logits: ArrayLike | None = None, given: Given = None
    ) -> Any:
        """The probability that the constraint holds."""
        return np.exp(-self.loss(probs=probs, logits=logits, given=given))

    def loss(
        self, *, probs: ArrayLike | None = None, logits: ArrayLike | None = None, given: Given = None
    ) -> Any:
        """The semantic loss, -log WMC, in nats."""
        x, evidence, batch = self._rows(probs, logits, given)
        if logits is None:
            return _shaped(self.distribution.loss_by_probs(x, evidence, Task.LOSS)[0], batch)
        return _shaped(self.distribution.loss(x, evidence, gradient=False)[0], batch)

    def loss_and_grad(
        self,
        *,
        probs: ArrayLike | None = None,
        logits: ArrayLike | None = None,
        given: Given = None,
        of: Literal["loss", "wmc"] = "loss",
    ) -> tuple[Any, np.ndarray]:
        """The loss, and the gradient of the loss or of the WMC with respect to the input given."""
        if of != "loss" and of != "wmc":
            raise InputError(f"of must be 'loss' or 'wmc', not {of!r}")
        x, evidence, batch = self._rows(probs, logits, given)
        if logits is None:
            loss, grad = self.distribution.loss_by_probs(
                x, evidence, Task.GRADIENT if of == "loss" else Task.WMC_GRADIENT
            )
        else:
            loss, grad = self.distribution.loss(x, evidence, gradient=True)
            if of == "wmc":
                grad = 0 - np.exp(-loss)[:, None] * grad
        return (loss, grad) if len(batch) == 1 else (_shaped(loss, batch), _shaped(grad, batch))

    def marginals(
        self, *, probs: ArrayLike | None = None, logits: ArrayLike | None = None, given: Given = None
    ) -> Any:
        """Each variable's probability under the conditioned distribution."""
        z, batch = self._logits(probs, logits, given)
        return _shaped(self.distribution.conditioned(Task.MARGINALS, z)[1], batch)

    def entropy(
        self, *, probs: ArrayLike | None = None, logits: ArrayLike | None = None, given: Given = None
    ) -> Any:
        """Of the conditioned distribution, in nats."""
        z, batch = self._logits(probs, logits, given)
        return _shaped(self.distribution.conditioned(Task.ENTROPY, z)[0], batch)

    def mode(
        self, *, probs: ArrayLike | None = None, logits: ArrayLike | None = None, given: Given = None
    ) -> Any:
        """The most probable model, as zeros and ones."""
        z, batch = self._logits(probs, logits, given)
        return _shaped(self.distribution.conditioned(Task.BEST, z)[1], batch)

    def top_k(
        self, k: int, *, probs: ArrayLike | None = None, logits: ArrayLike | None = None, given: Given = None
    ) -> TopK:
        """The k most probable models, or as many as any row has."""
        z, batch = self._logits(probs, logits, given)
        k = _count(k, "k", z)
        states, log_prob = in_blocks(partial(top_k, self.distribution, k), k * z.shape[1], z)
        found = int((log_prob > -math.inf).sum(axis=1).max()) if len(z) else k
        return TopK(_shaped(states[:, :found], batch), _shaped(log_prob[:, :found], batch))

    def sample(
        self,
        n: int = 1,
        *,
        probs: ArrayLike | None = None,
        logits: ArrayLike | None = None,
        given: Given = None,
        seed: int | np.random.Generator | None = None,
    ) -> np.ndarray:
        """(..., n, variables) independent draws from the conditioned distribution."""
        z, batch = self._logits(probs, logits, given)
        n, key = _count(n, "n", z), int(np.random.default_rng(seed).integers(2**63))
        return self.distribution.conditioned(Task.SAMPLE, z, n, key)[1].reshape(
            *batch, n, len(self.variables)
        )

    def log_prob(
        self,
        states: ArrayLike,
        *,
        probs: ArrayLike | None = None,
        logits: ArrayLike | None = None,
        given: Given = None,
    ) -> Any:
        """Under the conditioned distribution: -inf for a state that is no model. A -1 is summed out."""
        z, batch = self._logits(probs, logits, given)
        labels = floats(states, "states").astype(z.dtype, copy=False)
        if not batch and labels.ndim > 1:
            check_width(labels.shape, len(self.variables), "states")
            return self.distribution.log_prob(z, as_rows(labels)[None]).reshape(labels.shape[:-1])
        check_labels_shape(labels.shape, (*batch, len(self.variables)), len(self.variables))
        return _shaped(self.distribution.log_prob(z, as_rows(labels)[:, None])[:, 0], batch)

    def satisfied(self, states: ArrayLike, *, given: Given = None) -> Any:
        """Whether each state obeys the constraint and what is given. A -1 may take either value."""
        x, evidence, batch = self._rows(states, None, given, "states")
        check_states(x, "states")
        agrees: Any = True
        if evidence is not None:
            check_states(evidence, "given values")
            agrees = (x + evidence != 1).all(axis=1)
            x = np.where(x == UNKNOWN, evidence, x)
        is_partial = (x == UNKNOWN).any()
        task, probs = (Task.LOSS, np.where(x == UNKNOWN, 0.5, x)) if is_partial else (Task.HOLDS, x)
        return _shaped(
            (self.distribution.engine.run(task, probs, logits=False)[0] < math.inf) & agrees, batch
        )

    def with_softmax(self, *groups: str | Iterable[str]) -> Constraint:
        """This constraint for a network whose outputs in each group go through one softmax.

        A group is a list of variable names, or an array's name, which makes one group along its last
        axis. Unless the constraint already makes exactly one of a group true, that is compiled in.
        """
        columns = [*self._softmax, *(found for group in groups for found in self._columns_of(group))]
        if not all(columns) or len({c for group in columns for c in group}) < sum(map(len, columns)):
            raise InputError("softmax groups must not be empty, and must not share a variable")
        members = np.zeros((len(columns), len(self.variables)))
        for row, group in enumerate(columns):
            members[row, list(group)] = 1
        extremes = self.distribution.engine.run(Task.BEST, np.concatenate([members, -members]))[1]
        if ((extremes * np.tile(members, (2, 1))).sum(axis=1) == 1).all():
            return Constraint(self.artifact, columns)

        from semc.build.request import build_theory
        from semc.logic.builders import exactly_one
        from semc.logic.formula import Variable
        from semc.logic.theory import Rule

        rules = [exactly_one(Variable(self.variables[c]) for c in group) for group in columns]
        theory = replace(
            self.theory, rules=(*self.theory.rules, *(Rule("softmax group", rule) for rule in rules))
        )
        return Constraint(Artifact(build_theory(theory).data, self.artifact.name), columns)

    def _columns_of(self, group: str | Iterable[str]) -> list[list[int]]:
        spans = [span_of(self.names, name) for name in ([group] if isinstance(group, str) else group)]
        columns = [start + offset for start, shape in spans for offset in range(math.prod(shape))]
        if not isinstance(group, str):
            return [columns]
        if not spans[0][1]:
            raise InputError(f"{group!r} is one variable: a softmax group is an array, or a list of names")
        return np.reshape(columns, (-1, spans[0][1][-1])).tolist()

    def _rows(
        self, probs: ArrayLike | None, logits: ArrayLike | None, given: Given, what: str = "probs"
    ) -> tuple[np.ndarray, Any, tuple[int, ...]]:
        if (probs is None) == (logits is None):
            raise InputError("pass exactly one of probs= and logits=")
        x, what = (floats(logits, "logits"), "logits") if logits is not None else (floats(probs, what), what)  # type: ignore[arg-type]
        check_width(x.shape, len(self.variables), what)
        batch = x.shape[:-1]
        evidence = (
            None if given is None else as_rows(evidence_of(np, self.names, given, batch, dtype=x.dtype))
        )
        return as_rows(x), evidence, batch

    def _logits(
        self, probs: ArrayLike | None, logits: ArrayLike | None, given: Given
    ) -> tuple[np.ndarray, tuple[int, ...]]:
        x, evidence, batch = self._rows(probs, logits, given)
        z = x if probs is None else self.distribution.logits_of(x, evidence)
        return self.distribution.independent(z, evidence), batch


def _restored(data: bytes, name: str, softmax: Sequence[Sequence[int]]) -> Constraint:
    return Constraint(Artifact(data, name), softmax)


def _shaped(per_row: np.ndarray, batch: tuple[int, ...]) -> Any:
    return per_row.reshape(batch + per_row.shape[1:]) if batch else per_row[0]


def _count(count: int, name: str, z: np.ndarray) -> int:
    if operator.index(count) < 1:
        raise InputError(f"{name} must be at least 1, not {count}")
    limits.RESULT_VALUES.check(int(count) * z.size)
    return int(count)
