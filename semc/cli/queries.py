"""`semc eval`, `grad`, `predict`, `marginals` and `sample`."""

from __future__ import annotations

import math
import sys
from typing import TYPE_CHECKING, Any, Literal

import click

from semc.cli.guard import INPUT, OUTPUT
from semc.cli.options import Amount, lengths_option, table_options, together
from semc.cli.output import json_option, note

if TYPE_CHECKING:
    from semc.cli.batches import Answer
    from semc.query.batch import Batch

_query_options = together(
    click.argument("artifact", type=INPUT),
    click.option("-p", "inline", metavar="P1,P2,...", help="One row of probabilities."),
    click.option(
        "--probs",
        type=INPUT,
        metavar="FILE",
        help="Rows of probabilities: CSV, .npy, or - for standard input.",
    ),
    click.option("--logits", type=INPUT, metavar="FILE", help="Rows of logits, likewise."),
    click.option(
        "--given",
        multiple=True,
        metavar="NAME=VALUES|NAME=FILE|FILE",
        help="Fix a variable or an array, whatever its columns hold. A file has values for each row.",
    ),
    click.option(
        "--score",
        "scores",
        multiple=True,
        metavar="NAME=VALUES|NAME=FILE",
        help="A score's weights, or a soft rule's cost.",
    ),
    lengths_option,
    click.option("--softmax", multiple=True, metavar="ARRAY|A,B,...", help="Outputs that share one softmax."),
    click.option(
        "-o",
        "output",
        type=OUTPUT,
        metavar="FILE",
        help="Write CSV or .npy; - is CSV on standard output.",
    ),
    table_options,
    json_option,
)


@click.command("eval", short_help="The weighted model count and the semantic loss.")
@_query_options
@click.option(
    "--clamp",
    type=Amount(0, 1, min_open=True),
    metavar="FLOOR",
    help="Take the loss of max(WMC, FLOOR).",
)
def evaluate(clamp: float | None, **options: Any) -> None:
    """Compute the weighted model count and the semantic loss of each row.

    With no input, it uses the weights of the DIMACS source.

    \b
    Examples:
      semc eval artifacts/alpha.semc -p 0.2,0.5,0.9
      semc eval artifacts/alpha.semc --logits outputs.csv -o losses.csv
      semc eval artifacts/addition.semc --logits digits.npy --given s=sums.csv
    """
    import numpy as np

    from semc.cli import answers
    from semc.cli.batches import Query
    from semc.file_weights import loss_of_file_weights

    query = Query(**options)
    ceiling = -math.log(clamp) if clamp else math.inf
    if query.has_input or query.alpha.signature.file_weights is None:
        query.answer(lambda batch: answers.evaluated(query, batch, ceiling), answers.of_losses(query))
    else:
        variables = query.alpha.variables
        query.conditions.check_count(1)
        given = query.conditions.evidence(0, 1, np.arange(len(variables)))[0]
        loss = loss_of_file_weights(query.alpha, given if query.conditions.given else None)
        query.deliver(iter([(answers.losses(loss, ceiling), 1)]), answers.of_losses(query), variables)


@click.command("grad", short_help="The gradient of the loss or of the WMC.")
@_query_options
@click.option(
    "--of",
    type=click.Choice(["loss", "wmc"]),
    default="loss",
    show_default=True,
    help="What to differentiate.",
)
@click.option("--check", is_flag=True, help="Compare with central differences; exit 1 past 1e-6.")
def grad(of: Literal["loss", "wmc"], check: bool, **options: Any) -> None:
    """Compute the gradient with respect to the input given: probabilities or logits.

    It also gives the gradient by each score's weights and each soft rule's cost.

    \b
    Example:
      semc grad artifacts/alpha.semc -p 0.2,0.5,0.9 --check
    """
    from semc.cli import answers
    from semc.cli.batches import Query
    from semc.learn.differences import TOLERANCE, gradient_error

    query, errors = Query(**options), [0.0]
    if check and not query.alpha.exact:
        raise query.alpha.artifact.needs_whole("--check")

    def compute(batch: Batch) -> Answer:
        loss, gradient = answers.with_gradient(query, batch, of)
        if check:
            errors.append(gradient_error(query.distribution, batch, gradient, of, query.are_probs))
        return answers.losses(loss) | answers.gradients(query, gradient)

    def summary() -> dict[str, Any]:
        return {"check": {"max_error": max(errors), "passed": max(errors) <= TOLERANCE}} if check else {}

    presentation = answers.per_column(
        query, query.view.outputs, f"d {of}", total="loss", of_variables="grad", of_weights="score_grad"
    )
    query.answer(compute, presentation, summary=summary)
    if check:
        passed = max(errors) <= TOLERANCE
        verdict = "passed" if passed else "FAILED"
        note(f"gradient check {verdict}: off central differences by at most {max(errors):.1e}")
        sys.exit(0 if passed else 1)


@click.command("predict", short_help="The most probable states that obey the constraint.")
@_query_options
@click.option(
    "--top", type=click.IntRange(1), default=1, show_default=True, metavar="K", help="States for each row."
)
@click.option(
    "--work",
    type=click.FloatRange(0),
    metavar="N",
    help="If it is split: the solver's limit for each state, in about seconds.  [default: 1]",
)
def predict(top: int, work: float | None, **options: Any) -> None:
    """Find the exact most probable states that obey the constraint, best first.

    A split constraint's states are always valid too, and each says whether it is proved best.

    \b
    Example:
      semc predict artifacts/alpha.semc -p 0.2,0.5,0.9 --top 2
    """
    from semc.cli import answers
    from semc.cli.batches import Query

    query = Query(**options)
    query.answer(
        lambda batch: answers.best_states(query, batch, top, work),
        answers.states(query, top, ranked=True),
        copies=top,
    )


@click.command("marginals", short_help="Marginals and entropy, given that the constraint holds.")
@_query_options
def marginals(**options: Any) -> None:
    """Compute each variable's probability, and the entropy, given that the constraint holds.

    It also gives each score's expected count, and the probability that each soft rule breaks.

    \b
    Example:
      semc marginals artifacts/alpha.semc -p 0.2,0.5,0.9 --given ml=0
    """
    from semc.cli import answers
    from semc.cli.batches import Query

    query = Query(**options)
    presentation = answers.per_column(
        query,
        query.view.names,
        "marginal or count" if query.weight_names else "marginal",
        total="entropy" if query.alpha.exact else None,
        of_variables="marginals",
        of_weights="expected_counts",
    )
    query.answer(lambda batch: answers.marginals(query, batch), presentation)


@click.command("sample", short_help="Exact random states that obey the constraint.")
@_query_options
@click.option(
    "-n",
    "count",
    type=click.IntRange(1),
    default=1,
    show_default=True,
    metavar="N",
    help="States for each row.",
)
@click.option("--seed", type=click.IntRange(0), metavar="S", help="The same seed gives the same states.")
def sample(count: int, seed: int | None, **options: Any) -> None:
    """Draw states from the outputs' distribution, given that the constraint holds.

    \b
    Example:
      semc sample artifacts/alpha.semc -p 0.2,0.5,0.9 -n 5 --seed 0
    """
    import numpy as np

    from semc.cli import answers
    from semc.cli.batches import Query

    query, rng = Query(**options), np.random.default_rng(seed)
    query.answer(
        lambda batch: answers.samples(query, batch, count, rng),
        answers.states(query, count, ranked=False),
        copies=count,
    )


COMMANDS = evaluate, grad, predict, marginals, sample
