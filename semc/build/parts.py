"""Compiling in parts, and certifying each. These functions run in the worker process."""

from collections import defaultdict
from collections.abc import Callable, Mapping

import numpy as np

from semc.artifact.file import Artifact
from semc.artifact.parts import Parts, Use
from semc.circuit.queries import accepts
from semc.compiler.backends import Compiled
from semc.compiler.effort import Effort
from semc.errors import CertificateError
from semc.logic.evaluate import formulas_hold
from semc.logic.theory import Theory
from semc.split.plan import plan_of


def compile_parts(
    theory: Theory, part_edges: int, effort: Effort, certified: Callable[[Compiled], Artifact]
) -> Parts:
    effort.enter("splitting")
    plan = plan_of(theory, part_edges, effort.describe)
    distinct = list({id(part.compiled): part.compiled for part in plan.parts}.values())
    number_of, columns = {id(compiled): at for at, compiled in enumerate(distinct)}, plan.helpers.columns
    uses = [
        Use(number_of[id(part.compiled)], [columns[name] for name in part.names], part.weights)
        for part in plan.parts
    ]
    effort.enter("certifying", f"{len(distinct):,} circuits")
    return Parts(list(map(certified, distinct)), uses, plan.helpers, plan.weakened)


def check_on_model(parts: Parts, model: Mapping[str, int], name: str) -> None:
    """The whole constraint implies each part. This is a spot check of that; `semc verify` proves it."""
    helpers = parts.helpers
    state = _with_indicators(
        helpers, np.array([[model.get(column, 0) for column in helpers.signature.names]])
    )
    columns_by_circuit = defaultdict(list)
    for use in parts.uses:
        columns_by_circuit[use.circuit].append(use.columns)
    for number, columns in columns_by_circuit.items():
        part, own = parts.circuits[number], state[0, columns]
        own = np.pad(own, [(0, 0), (0, part.circuit.variables - own.shape[1])])
        if not accepts(part.circuit, _with_indicators(part.theory, own)).all():
            raise CertificateError(f"{name}: a part rules out a model of the source: a fault in semc")


def _with_indicators(theory: Theory, states: np.ndarray) -> np.ndarray:
    states, formulas = states.astype(np.bool_), theory.indicator_formulas()
    columns = [theory.columns[name] for name in formulas]
    states[:, columns] = formulas_hold(list(formulas.values()), theory.columns, states).T
    return states
