"""What the public functions share: their heads, and the forms of their results."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, TypedDict

import jax.numpy as jnp
from jax.typing import ArrayLike

from semc.api import constraint_from, theory_from
from semc.constraint import Constraint
from semc.jax.derivatives import result_of
from semc.jax.library import JAX
from semc.jax.meshes import on_any_mesh
from semc.learn.heads import ON_THEORIES, make_head
from semc.learn.operation import Head
from semc.learn.steps import MARGINALS, PREDICT, SOURCES
from semc.query.forms import Context

Arrays = ArrayLike | Mapping[str, ArrayLike]


class Others(TypedDict, total=False):
    scores: Mapping[str, ArrayLike] | None  # `alpha.scores` has the source's, to start from
    lengths: Arrays | None
    mask: Arrays | None


@on_any_mesh
def marginals_of(head: Head, outputs: Arrays, context: Context) -> Any:
    flows, form = result_of(head, MARGINALS, outputs, context)
    return head.forms.marginals(form, flows[:, MARGINALS.first_state(head) :])


@on_any_mesh
def states_of(head: Head, outputs: Arrays, context: Context) -> Any:
    states, form = result_of(head, PREDICT, outputs, context)
    return head.forms.states(JAX, form, states)


@on_any_mesh
def counts_of(head: Head, outputs: Arrays, context: Context) -> Any:
    flows, form = result_of(head, MARGINALS, outputs, context)
    return head.forms.by_score(form, flows)


@on_any_mesh
def lifted(head: Head, scores: Arrays) -> Any:
    batch, form = head.forms.read(JAX, scores, "outputs", Context())
    sources = result_of(head, SOURCES, batch.inputs, Context())[0]
    found = jnp.take_along_axis(batch.inputs, sources.astype(jnp.int32), axis=-1)
    found = jnp.where(jnp.isnan(sources), jnp.nan, found)
    return head.forms.marginals(form, found if form.by_name else found.astype(jnp.asarray(scores).dtype))


def head_for(kind: str, source: Any, *options: Any) -> Head:
    """A file may change, and a list cannot be a key, so those are read on each trace."""
    return (_remembered if isinstance(source, Constraint) else _made)(kind, source, *options)


def _made(kind: str, source: Any, *options: Any) -> Head:
    return make_head(kind, theory_from(source) if kind in ON_THEORIES else constraint_from(source), *options)


_remembered = lru_cache(maxsize=32)(_made)
