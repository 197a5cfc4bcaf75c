"""What the query commands answer, and how each answer is laid out in files and tables."""

import math
from collections.abc import Sequence

import numpy as np

from semc.cli.batches import Answer, Lines, Presentation
from semc.cli.output import listed
from semc.constraint import Constraint

__all__ = ["LOSSES", "Answer", "losses", "per_variable", "states"]
_LOSS_KEYS = ("wmc", "log_wmc", "loss")


def losses(loss: np.ndarray, ceiling: float = math.inf) -> Answer:
    with np.errstate(over="ignore"):  # a file's weights need not be probabilities
        return {"wmc": np.exp(-loss), "log_wmc": 0 - loss, "loss": np.minimum(loss, ceiling)}


LOSSES = Presentation(
    _LOSS_KEYS,
    lambda answer, first: np.column_stack([answer[key] for key in _LOSS_KEYS]),
    ("row", "wmc", "loss"),
    lambda answer, first: [
        (row, *pair)
        for row, pair in enumerate(zip(answer["wmc"].tolist(), answer["loss"].tolist(), strict=True), first)
    ],
)


def per_variable(variables: Sequence[str], total: str, each: str, title: str) -> Presentation:
    """A file holds only the variables' columns, so that it has the shape of the input."""

    def shown_lines(answer: Answer, first: int) -> Lines:
        for row, (value, parts) in enumerate(
            zip(answer[total].tolist(), answer[each].tolist(), strict=True), first
        ):
            for column, (name, part) in enumerate(zip(variables, parts, strict=True)):
                yield (*(("", "") if column else (row, value)), name, part)

    return Presentation(
        variables, lambda answer, first: answer[each], ("row", total, "variable", title), shown_lines
    )


def states(alpha: Constraint, count: int, ranked: bool) -> Presentation:
    """A file has one line for each state. With several for a row, it starts with the row's number."""
    variables = alpha.variables

    def kept(answer: Answer) -> np.ndarray:
        return answer["log_prob"] > -math.inf if ranked else np.ones(answer["states"].shape[:2], bool)

    def file_rows(answer: Answer, first: int) -> np.ndarray:
        chosen = answer["states"][kept(answer)]
        return chosen if count == 1 else np.column_stack([first + np.nonzero(kept(answer))[0], chosen])

    def shown_lines(answer: Answer, first: int) -> Lines:
        for row, place in np.argwhere(kept(answer)).tolist():
            true = listed(
                [variables[column] for column in np.flatnonzero(answer["states"][row, place]).tolist()], 30
            )
            probability = [math.exp(answer["log_prob"][row, place])] if ranked else []
            yield first + row, *probability, true or "(none)"

    shown_columns = ("row", "probability", "true variables") if ranked else ("row", "true variables")
    file_columns = variables if count == 1 else ["row", *variables]
    return Presentation(file_columns, file_rows, shown_columns, shown_lines, alpha.artifact.signature)
