"""What the query commands answer, and how each answer is laid out in files and tables."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from semc import limits
from semc.cli.batches import Answer, Lines, Presentation, Query
from semc.engine import queries
from semc.logic.weight_names import weight_signs
from semc.query.batch import Batch, in_blocks
from semc.query.top_k import top_k

_LOSS_KEYS = ("wmc", "log_wmc", "loss")


def losses(loss: np.ndarray, ceiling: float = math.inf) -> Answer:
    with np.errstate(over="ignore"):  # a file's weights need not be probabilities
        return {"wmc": np.exp(-loss), "log_wmc": 0 - loss, "loss": np.minimum(loss, ceiling)}


def loss_of(query: Query, batch: Batch) -> np.ndarray:
    return query.distribution.run(queries.LOSS_OF_PROBS if query.are_probs else queries.LOSS, batch)[0]


LOSSES = Presentation(
    _LOSS_KEYS,
    lambda answer, first: np.column_stack([answer[key] for key in _LOSS_KEYS]),
    ("row", "wmc", "loss"),
    lambda answer, first: [
        (row, *pair)
        for row, pair in enumerate(zip(answer["wmc"].tolist(), answer["loss"].tolist(), strict=True), first)
    ],
    {},
)


def per_column(
    query: Query, variables: Sequence[str], keys: tuple[str, str, str], title: str
) -> Presentation:
    """`keys` are those of a row's total, of the variables' numbers, and of the scores' numbers.

    A file leaves out the total, so that it starts with the columns of the input.
    """
    total, weights = keys[0], query.weight_names
    names = [*variables, *weights]

    def numbers(answer: Answer, first: int) -> np.ndarray:
        return np.hstack([answer[keys[1]], answer[keys[2]]]) if weights else answer[keys[1]]

    def shown_lines(answer: Answer, first: int) -> Lines:
        for row, (value, parts) in enumerate(
            zip(answer[total].tolist(), numbers(answer, first).tolist(), strict=True), first
        ):
            for column, (name, part) in enumerate(zip(names, parts, strict=True)):
                yield (*(("", "") if column else (row, value)), name, part)

    shown_columns = "row", total, "variable or score" if weights else "variable", title
    named = {"variables": variables} | ({"weights": weights} if weights else {})
    return Presentation(names, numbers, shown_columns, shown_lines, named)


def with_gradient(query: Query, batch: Batch, of: str) -> tuple[np.ndarray, np.ndarray]:
    """The loss, and a gradient by the batch's inputs."""
    if query.are_probs:
        by_probs = queries.GRADIENT_BY_PROBS if of == "loss" else queries.WMC_GRADIENT_BY_PROBS
        return query.distribution.run(by_probs, batch)
    loss, gradient = query.distribution.run(queries.GRADIENT, batch)
    return loss, gradient if of == "loss" else 0 - np.exp(-loss)[:, None] * gradient


def gradients(query: Query, gradient: np.ndarray) -> Answer:
    """By the outputs, and by the weights and costs."""
    signs = weight_signs(query.alpha.signature)
    by_weights, by_outputs = np.hsplit(gradient, [len(signs)])
    return {"grad": by_outputs} | ({"score_grad": 0 + signs * by_weights} if len(signs) else {})


def marginals(query: Query, batch: Batch) -> Answer:
    batch, weights = query.in_logits(batch), query.alpha.signature.score_weights
    counts, flows = np.hsplit(query.distribution.conditioned(queries.MARGINALS, batch)[1], [weights])
    entropy = query.distribution.conditioned(queries.ENTROPY, batch)[0]
    answer = {"marginals": flows[:, : len(query.view.names)], "entropy": entropy}
    return answer | ({"expected_counts": counts} if weights else {})


def best_states(query: Query, batch: Batch, count: int) -> Answer:
    limits.RESULT_VALUES.check(count * batch.inputs.size)
    found, log_prob = in_blocks(
        partial(top_k, query.distribution, count), query.in_logits(batch), count * batch.inputs.shape[1]
    )
    most = (log_prob > -math.inf).sum(axis=1).max()
    return _with_values(query, found[:, :most]) | {"log_prob": log_prob[:, :most]}


def samples(query: Query, batch: Batch, count: int, rng: np.random.Generator) -> Answer:
    limits.RESULT_VALUES.check(count * batch.inputs.size)
    key = int(rng.integers(2**63))
    drawn = query.distribution.conditioned(queries.SAMPLE, query.in_logits(batch), count, key)[1]
    return _with_values(query, drawn.reshape(len(batch.inputs), count, -1))


def _with_values(query: Query, whole_states: np.ndarray) -> Answer:
    flat = query.view.flat(whole_states)
    has_values = query.as_json and not query.view.is_boolean
    return {"states": flat} | ({"values": query.view.values(flat)} if has_values else {})


def states(query: Query, count: int, ranked: bool) -> Presentation:
    """A file has one line for each state. With several for a row, it starts with the row's number."""
    view = query.view

    def kept(answer: Answer) -> np.ndarray:
        return answer["log_prob"] > -math.inf if ranked else np.ones(answer["states"].shape[:2], bool)

    def file_rows(answer: Answer, first: int) -> np.ndarray:
        chosen = answer["states"][kept(answer)]
        return chosen if count == 1 else np.column_stack([first + np.nonzero(kept(answer))[0], chosen])

    def shown_lines(answer: Answer, first: int) -> Lines:
        for row, place in np.argwhere(kept(answer)).tolist():
            probability = [math.exp(answer["log_prob"][row, place])] if ranked else []
            yield first + row, *probability, view.text(answer["states"][row, place], 30)

    shown_columns = ("row", "probability", view.title) if ranked else ("row", view.title)
    file_columns = view.names if count == 1 else ["row", *view.names]
    return Presentation(
        file_columns, file_rows, shown_columns, shown_lines, {"variables": view.names}, query.alpha.signature
    )
