"""`semc eval`, `grad`, `predict`, `marginals` and `sample`."""

import math
import sys
from typing import Any

import click

from semc.cli.guard import INPUT, OUTPUT
from semc.cli.options import table_options, together
from semc.cli.output import json_option, note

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
        "--given", multiple=True, metavar="NAME=VALUE", help="Fix a variable, whatever its column holds."
    ),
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
    type=click.FloatRange(0, 1, min_open=True),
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
    """
    from semc.cli import answers
    from semc.cli.batches import Query
    from semc.file_weights import loss_of_file_weights

    query = Query(**options)
    ceiling = -math.log(clamp) if clamp else math.inf
    if query.has_input or query.alpha.signature.file_weights is None:
        query.answer(lambda **x: answers.losses(query.alpha.loss(**x), ceiling), answers.LOSSES)
    else:
        loss = loss_of_file_weights(query.alpha, query.given)
        query.answer(lambda **_: answers.losses(loss, ceiling), answers.LOSSES, [loss[:, None]])


@click.command("grad", short_help="The gradient of the loss or of the WMC.")
@_query_options
@click.option("--of", type=click.Choice(["loss", "wmc"]), default="loss", show_default=True)
@click.option("--check", is_flag=True, help="Compare with central differences; exit 1 past 1e-6.")
def grad(of: Any, check: bool, **options: Any) -> None:
    """Compute the gradient with respect to the input given: probabilities or logits.

    \b
    Example:
      semc grad artifacts/alpha.semc -p 0.2,0.5,0.9 --check
    """
    from semc.cli import answers
    from semc.cli.batches import Query
    from semc.learn.differences import TOLERANCE, gradient_error

    query, errors = Query(**options), [0.0]

    def compute(**x: Any) -> answers.Answer:
        loss, gradient = query.alpha.loss_and_grad(**x, of=of)
        if check:
            errors.append(gradient_error(query.alpha, gradient, of, **x))
        return answers.losses(loss) | {"grad": gradient}

    def summary() -> dict[str, Any]:
        return {"check": {"max_error": max(errors), "passed": max(errors) <= TOLERANCE}} if check else {}

    query.answer(
        compute, answers.per_variable(query.alpha.variables, "loss", "grad", f"d {of}"), summary=summary
    )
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
def predict(top: int, **options: Any) -> None:
    """Find the exact most probable states that obey the constraint, best first.

    \b
    Example:
      semc predict artifacts/alpha.semc -p 0.2,0.5,0.9 --top 2
    """
    from semc.cli import answers
    from semc.cli.batches import Query

    query = Query(**options)

    def compute(**x: Any) -> answers.Answer:
        states, log_prob = query.alpha.top_k(top, **x)
        return {"states": states.astype("int8"), "log_prob": log_prob}

    query.answer(compute, answers.states(query.alpha, top, ranked=True), copies=top)


@click.command("marginals", short_help="Marginals and entropy, given that the constraint holds.")
@_query_options
def marginals(**options: Any) -> None:
    """Compute each variable's probability, and the entropy, given that the constraint holds.

    \b
    Example:
      semc marginals artifacts/alpha.semc -p 0.2,0.5,0.9 --given ml=0
    """
    from semc.cli import answers
    from semc.cli.batches import Query

    query = Query(**options)
    query.answer(
        lambda **x: {"marginals": query.alpha.marginals(**x), "entropy": query.alpha.entropy(**x)},
        answers.per_variable(query.alpha.variables, "entropy", "marginals", "marginal"),
    )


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
        lambda **x: {"states": query.alpha.sample(count, **x, seed=rng).astype("int8")},
        answers.states(query.alpha, count, ranked=False),
        copies=count,
    )


COMMANDS = evaluate, grad, predict, marginals, sample
