"""What the query commands answer, and how each answer is laid out in files and tables."""

import math
from collections.abc import Sequence

import numpy as np

from semc import limits
from semc.cli.batches import Answer, Lines, Presentation, Query
from semc.engine import queries
from semc.formats.tables.written import row_heading
from semc.logic.weight_names import weight_signs
from semc.query.batch import Batch

_LOSS_KEYS = ("wmc", "log_wmc", "loss")


def losses(loss: np.ndarray, ceiling: float = math.inf) -> Answer:
    with np.errstate(over="ignore"):  # a file's weights need not be probabilities
        return {"wmc": np.exp(-loss), "log_wmc": 0 - loss, "loss": np.minimum(loss, ceiling)}


def evaluated(query: Query, batch: Batch, ceiling: float) -> Answer:
    loss = query.distribution.run(queries.LOSS_OF_PROBS if query.are_probs else queries.LOSS, batch)[0]
    if split := query.alpha.split:
        return losses(loss, ceiling) | {
            "lower_bound": np.minimum(split.lower_bound(query.in_logits(batch)), ceiling)
        }
    return losses(loss, ceiling)


def of_losses(query: Query) -> Presentation:
    bound = () if query.alpha.exact else ("lower_bound",)
    in_file, shown = (*_LOSS_KEYS, *bound), ("wmc", "loss", *bound)

    def shown_lines(answer: Answer, first: int) -> Lines:
        columns = zip(*(answer[key].tolist() for key in shown), strict=True)
        return [(row, *values) for row, values in enumerate(columns, first)]

    return Presentation(
        in_file,
        lambda answer, first: np.column_stack([answer[key] for key in in_file]),
        ("row", _labelled(query, "wmc"), _labelled(query, "loss"), *bound),
        shown_lines,
        {},
    )


def _labelled(query: Query, title: str) -> str:
    return title if query.alpha.exact else f"approximate {title}"


def per_column(
    query: Query,
    variables: Sequence[str],
    title: str,
    *,
    total: str | None,
    of_variables: str,
    of_weights: str,
) -> Presentation:
    """The keywords give keys of the answer. A file has no total, so that it starts as the input does."""
    weights = query.weight_names
    names = [*variables, *weights]

    def numbers(answer: Answer, first: int) -> np.ndarray:
        return np.hstack([answer[of_variables], answer[of_weights]]) if weights else answer[of_variables]

    def shown_lines(answer: Answer, first: int) -> Lines:
        for row, parts in enumerate(numbers(answer, first).tolist()):
            start = (first + row, *([answer[total][row].item()] if total else []))
            for column, (name, part) in enumerate(zip(names, parts, strict=True)):
                yield *(("",) * len(start) if column else start), name, part

    totals = [_labelled(query, total)] if total else []
    shown_columns = "row", *totals, "variable or score" if weights else "variable", _labelled(query, title)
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
    answer = {"marginals": flows[:, : len(query.view.names)]}
    if query.alpha.exact:
        answer["entropy"] = query.distribution.conditioned(queries.ENTROPY, batch)[0]
    return answer | ({"expected_counts": counts} if weights else {})


def best_states(query: Query, batch: Batch, count: int, work: float | None) -> Answer:
    limits.RESULT_VALUES.check(count * batch.inputs.size)
    found, log_prob, proved = query.alpha.ranked(count, query.in_logits(batch), work)
    most = (log_prob > -math.inf).sum(axis=1).max()
    answer = _with_values(query, found[:, :most]) | {"log_prob": log_prob[:, :most]}
    return answer | ({} if query.alpha.exact else {"proved_best": proved[:, :most]})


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
    view, is_searched = query.view, not query.alpha.exact

    def kept(answer: Answer) -> np.ndarray:
        return answer["log_prob"] > -math.inf if ranked else np.ones(answer["states"].shape[:2], bool)

    def file_rows(answer: Answer, first: int) -> np.ndarray:
        chosen = answer["states"][kept(answer)]
        return chosen if count == 1 else np.column_stack([first + np.nonzero(kept(answer))[0], chosen])

    def shown_lines(answer: Answer, first: int) -> Lines:
        for row, place in np.argwhere(kept(answer)).tolist():
            probability = [math.exp(answer["log_prob"][row, place])] if ranked else []
            proved = ["yes" if answer["proved_best"][row, place] else "no"] if is_searched else []
            yield first + row, *probability, *proved, view.text(answer["states"][row, place], 30)

    shown_columns = (
        "row",
        *[_labelled(query, "probability")] * ranked,
        *["proved best"] * is_searched,
        view.title,
    )
    file_columns = view.names if count == 1 else [row_heading(view.names), *view.names]
    return Presentation(
        file_columns, file_rows, shown_columns, shown_lines, {"variables": view.names}, query.alpha.signature
    )
