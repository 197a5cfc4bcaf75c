"""Putting a source's columns in the order that the user lists them."""

from array import array
from collections import Counter
from copy import copy
from dataclasses import replace

import numpy as np

from semc.circuit.circuit import Draft, Ints
from semc.circuit.vtree import Vtree
from semc.errors import Place, suggestion
from semc.formats.sources.source import Source
from semc.logic.signature import Declaration, Signature
from semc.logic.theory import Theory


def reordered(source: Source, wanted: int | tuple[str, ...], file: str) -> Source:
    """The same constraint with the wanted columns. A count is only checked."""
    signature, place = source.theory.signature, Place(file)
    count = len(signature.outputs)
    if isinstance(wanted, int):
        if wanted not in (count, count + len(signature.hidden)):
            raise place.error(f"the file has {count:,} variables, but --variables gives {wanted:,}")
        return source
    order = _listed_columns(signature, wanted, place)
    if order == list(range(count)):
        return source
    moved = np.arange(len(signature.names), dtype=np.int32)  # each column's new place
    moved[order] = np.arange(count)
    return replace(
        source,
        theory=_moved_theory(source.theory, order, moved, place),
        imported=source.imported and _moved_draft(source.imported, moved),
        vtree=source.vtree and Vtree(_renumbered(source.vtree.joins, moved)),
    )


def _listed_columns(signature: Signature, wanted: tuple[str, ...], place: Place) -> list[int]:
    """A declaration's name stands for all its columns."""
    count, listed = len(signature.outputs), []
    for name in wanted:
        if name in signature.columns:
            listed.append(signature.columns[name])
        elif name in signature.declarations:
            listed += range(signature.declarations[name].start, signature.declarations[name].stop)
        else:
            hint = suggestion(name, signature.outputs)
            raise place.error(f"--variables gives {name!r}, which is no variable of this file{hint}")
    uses = Counter(listed)
    for column, name in enumerate(signature.outputs):
        if uses[column] != 1:
            fault = "repeats" if uses[column] else "leaves out"
            raise place.error(f"--variables orders the file's own variables, and {fault} {name!r}")
    return [column for column in listed if column < count]


def _moved_theory(theory: Theory, order: list[int], moved: Ints, place: Place) -> Theory:
    old = theory.signature
    signature = replace(
        old,
        outputs=tuple(old.outputs[column] for column in order),
        declarations=_moved_declarations(old, moved, place),
        softmax=tuple(tuple(moved[list(group)].tolist()) for group in old.softmax),
        file_weights=None if old.file_weights is None else old.file_weights[order],
    )
    literals = theory.clauses.literals
    clauses = replace(theory.clauses, literals=np.sign(literals) * (moved[np.abs(literals) - 1] + 1))
    return replace(theory, signature=signature, clauses=clauses)


def _moved_declarations(signature: Signature, moved: Ints, place: Place) -> dict[str, Declaration]:
    declarations = {}
    for name, declaration in signature.declarations.items():
        columns = moved[declaration.start : declaration.stop]
        if (np.diff(columns) == 1).all():
            declarations[name] = declaration._replace(start=int(columns[0]))
        elif declaration.values is not None or declaration.first_end is not None:
            raise place.error(f"--variables must keep the columns of {name!r} together and in order")
        # A scattered array of Booleans lives on as single variables, as it does for a formula.
    return declarations


def _moved_draft(draft: Draft, moved: Ints) -> Draft:
    leaves = np.concatenate([[0, 1], (2 + 2 * moved[:, None] + [0, 1]).ravel()]).astype(np.int32)
    result = copy(draft)
    result.children = array("i", _renumbered(np.array(draft.children, np.int32), leaves).tobytes())
    result.root = int(leaves[draft.root]) if draft.root < len(leaves) else draft.root
    result.order = None if draft.order is None else moved[draft.order]
    return result


def _renumbered(nodes: Ints, leaves: Ints) -> Ints:
    """The first nodes are leaves, and get new numbers. The rest keep theirs."""
    return np.where(nodes < len(leaves), leaves.take(nodes, mode="clip"), nodes)
