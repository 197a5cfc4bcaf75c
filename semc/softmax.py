"""Making Boolean outputs the values of one variable, under a softmax."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from semc.artifact.file import Artifact
from semc.build.request import build_theory
from semc.engine import queries
from semc.errors import InputError
from semc.options import SPLIT_OPTIONS, Options
from semc.query.arrays import UNKNOWN
from semc.query.batch import Batch
from semc.query.distribution import Distribution
from semc.query.ports import Ports

_GROUPS_AT_ONCE = 256


def with_groups(
    artifact: Artifact, distribution: Distribution, ports: Ports, named: Iterable[str | Iterable[str]]
) -> Artifact:
    signature = artifact.signature
    groups = [tuple(group) for name in named for group in _columns(ports, name)]
    members = [column for group in (*groups, *signature.groups) for column in group]
    if not all(groups) or len(set(members)) < len(members):
        raise InputError("softmax groups must not be empty, and must not share a variable")
    in_sequences = {
        column for found in signature.sequences.values() for column in range(found.start, found.stop)
    }
    for column in (column for group in groups for column in group):
        if column >= len(signature.outputs) or column in in_sequences:
            raise InputError(
                f"{signature.names[column]!r} is derived or in a sequence, so it cannot join a softmax"
            )
    if not artifact.parts and _have_one_true_column(distribution, groups):
        return Artifact(artifact.data_with_softmax(groups), artifact.name)
    grouped = replace(signature, softmax=(*signature.softmax, *groups))
    options = Options(
        **{key: artifact.header.options[key] for key in SPLIT_OPTIONS if key in artifact.header.options}
    )
    if artifact.parts:
        options = replace(options, whole_work=0)
    return Artifact(build_theory(replace(artifact.theory, signature=grouped), options).data, artifact.name)


def _columns(ports: Ports, group: str | Iterable[str]) -> list[list[int]]:
    found = [ports.find(name) for name in ([group] if isinstance(group, str) else group)]
    for port in found:
        if port.values is not None and not port.was_boolean:
            raise InputError(f"{port.name!r} has several values, so it is under a softmax already")
    shapes = [port.shape + (() if port.values is None else (len(port.values),)) for port in found]
    columns = [
        port.start + offset
        for port, shape in zip(found, shapes, strict=True)
        for offset in range(math.prod(shape))
    ]
    if not isinstance(group, str):
        return [columns]
    if not shapes[0]:
        raise InputError(f"{group!r} is one variable: a softmax group is an array, or a list of names")
    return np.reshape(columns, (-1, shapes[0][-1])).tolist()


def _have_one_true_column(distribution: Distribution, groups: list[tuple[int, ...]]) -> bool:
    """Whether no model has a group all false, and the most true columns that a model has is one a group."""
    columns, scores = distribution.columns, distribution.columns.signature.score_weights
    spans, width = columns.declared, columns.state_width(columns.declared)
    # Each row looks at one group. Scores weigh nothing, and a sequence may end anywhere.
    for first in range(0, len(groups), _GROUPS_AT_ONCE):
        some = groups[first : first + _GROUPS_AT_ONCE]
        members = np.zeros((len(some), width), np.float32)
        for row, group in enumerate(some):
            members[row, list(group)] = 1
        all_false = Batch(members[:, :0], np.where(members == 1, 0, UNKNOWN), spans=spans)
        if (distribution.run(queries.HOLDS, all_false)[0] < math.inf).any():
            return False
        logits = np.pad(members[:, : columns.output_width(spans)], [(0, 0), (scores, 0)])
        most_true = distribution.run(
            queries.BEST, Batch(logits, np.full_like(members, UNKNOWN), spans=spans)
        )[1]
        if ((most_true * members).sum(axis=1) != 1).any():
            return False
    return True
