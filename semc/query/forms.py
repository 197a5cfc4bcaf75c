"""Users' arrays, flat, shaped, by name or in a table: into a batch, and results back into the same form."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from semc.engine.engine import Array
from semc.errors import InputError, suggestion
from semc.logic.signature import Signature
from semc.query import frames
from semc.query.arrays import UNKNOWN
from semc.query.batch import Batch, Spans
from semc.query.columns import Columns
from semc.query.libraries import Library
from semc.query.ports import Port, Ports
from semc.query.states import Given, StateReader

Scores = Mapping[str, Any] | None


class Context(NamedTuple):
    """What a query takes beside the network's outputs."""

    given: Given = None
    scores: Scores = None
    lengths: Any = None
    mask: Any = None


class Form(NamedTuple):
    batch: tuple[int, ...]  # the leading axes
    spans: Spans
    shown: tuple[int, ...]  # the shape of the inputs, for messages
    ports: tuple[Port, ...] = ()  # of the inputs, in the order of their columns; none if they were flat
    by_name: bool = False
    frame: frames.Frame | None = None
    is_matrix: bool = False  # the inputs were a batch already, so results need no shaping


class Forms:
    def __init__(self, signature: Signature) -> None:
        self.signature, self.columns = signature, Columns(signature)
        self.ports = Ports(self.columns)
        self.width, self.score_weights = len(signature.outputs), signature.score_weights
        self.default_scores = {
            name: np.reshape(
                [0 - weight if score.is_cost else weight for weight in score.default], score.shape
            )
            for name, score in sorted(signature.scores.items(), key=lambda item: item[1].start)
        }
        has_values = any(found.values is not None for found in signature.declarations.values())
        is_plain = not (has_values or signature.scores or signature.derived or signature.sequences)
        self._matrix_width = self.width if is_plain else -1
        self._own_ports = tuple(self.ports.covering(0, self.width)) if has_values else ()

    def read(
        self,
        library: Library,
        values: Any,
        what: str,
        context: Context,
        labels: Given = None,
        width: int | None = None,
    ) -> tuple[Batch, Form]:
        """With a `width`, the values are so many outputs of a layer's own, and not one for each column."""
        given, scores, lengths, mask = context
        # None comes first, since the tracer of torch 2.11 cannot ask whether two mappings are one.
        if None is given is scores is lengths is mask is width:  # the commonest calls, in a microsecond
            rows = library.float_matrix(values, self._matrix_width)
            known = None if labels is None else library.float_matrix(labels, self._matrix_width)
            if rows is not None and (labels is None or _are_alike(rows, known)):
                return Batch(rows, None, known), _form_of_matrix(rows.shape)
        if width is not None:
            matrices, form = self._layer_outputs(library.floats(values, what), width)
        else:
            matrices, form = self._outputs(library, values, what)
        like = matrices[0]
        if self.score_weights or scores is not None:
            matrices = [*self._scores(library, scores_by_name(scores), form, like), *matrices]
        inputs = library.joined(matrices)
        if not form.spans and None is labels is given is lengths is mask:
            return Batch(inputs), form
        reader = StateReader(self, form, library, like)
        given = reader.given(given, reader.ends(lengths, mask))
        return Batch(inputs, given, None if labels is None else reader.labels(labels), form.spans), form

    def form_of_states(self, states: Given) -> Form:
        """For states that come without logits."""
        only, declared = self.ports.only_output, self.columns.declared
        if frames.is_table(states):
            batch = (len(states),) if hasattr(states, "columns") else ()
            return Form(batch, declared, batch, frame=frames.Frame(states, []))
        if not isinstance(states, Mapping):
            shape = np.shape(states)
            if only is None or shape[-1:] == (self.width,) or (only.was_boolean and not only.shape):
                self._check_width(shape, "states")
                return Form(shape[:-1], declared, shape)
            return self.form_of_states({only.name: states})._replace(by_name=False)
        if not states:
            raise InputError("the states name no variable")
        spans, ports = list(declared), [self.ports.find(name) for name in states]
        shapes = [tuple(np.shape(states[name])) for name in states]
        for port, shape in zip(ports, shapes, strict=True):
            if port.sequence is not None and shape:
                spans[port.sequence] = self._span(port, shape[-1], "states")
        batch = shapes[0][: max(0, len(shapes[0]) - len(ports[0].shape))]
        return Form(batch, tuple(spans), shapes[0], tuple(ports), by_name=True)

    def per_row(self, form: Form, values: Array) -> Any:
        if form.is_matrix:
            return values
        values = values.reshape(form.batch)
        if not form.batch and isinstance(values, np.ndarray):
            return values[()]
        return (
            values if form.frame is None or not isinstance(values, np.ndarray) else form.frame.per_row(values)
        )

    def gradient(self, form: Form, by_inputs: Array) -> Any:
        """By the outputs."""
        if form.is_matrix:
            return by_inputs
        return self._in_form(form, by_inputs[:, self.score_weights :], form.batch, derived=False)

    def marginals(self, form: Form, state_flows: Array) -> Any:
        return self._in_form(form, state_flows, form.batch, derived=True)

    def by_score(self, form: Form, per_weight: Array) -> dict[str, Any]:
        """From a matrix that starts with a column for each weight."""
        return {
            name: per_weight[:, score.start : score.stop].reshape(form.batch + score.shape)
            for name, score in self.signature.scores.items()
        }

    def states(self, library: Library, form: Form, states: Array, count: tuple[int, ...] = ()) -> Any:
        """`count` is the shape of the states that each row has."""
        leading = form.batch + count
        if not form.ports:
            return self._in_form(form._replace(frame=None) if count else form, states, leading, derived=True)
        cells = self._by_port(form, states, leading, derived=form.by_name)
        first_end, found = states.shape[1] - sum(form.spans), {}
        for port, block in cells:
            if port.values is not None:
                position, lowest = library.chosen(library.known(block, 0)), port.domain.start
                found[port.name] = (
                    library.xp.where(position < 0, UNKNOWN, position + lowest) if lowest else position
                )
            elif port.sequence is None:
                found[port.name] = library.integers(library.known(block))
            else:
                start = first_end + sum(form.spans[: port.sequence])
                dropped = states[:, start : start + form.spans[port.sequence]]
                found[port.name] = library.integers(library.known(block - dropped.reshape(block.shape)))
        return found if form.by_name else found[form.ports[0].name]

    def _in_form(self, form: Form, matrix: Array, leading: tuple[int, ...], derived: bool) -> Any:
        if form.is_matrix and len(leading) == 1:
            return matrix
        if form.ports:
            blocks = self._by_port(form, matrix, leading, derived and form.by_name)
            return {port.name: block for port, block in blocks} if form.by_name else blocks[0][1]
        if form.frame is not None and isinstance(matrix, np.ndarray):
            further = self.signature.derived if derived else ()
            width = self.width + len(further)
            return form.frame.per_column(matrix[:, :width].reshape((*leading, width)), further)
        return (matrix if matrix.shape[1] == self.width else matrix[:, : self.width]).reshape(
            (*leading, self.width)
        )

    def _by_port(
        self, form: Form, matrix: Array, leading: tuple[int, ...], derived: bool
    ) -> list[tuple[Port, Array]]:
        found, start = [], 0
        for port in [*form.ports, *(self.ports.derived if derived else ())]:
            own = port.column_shape(form.spans)
            stop = start + math.prod(own)
            found.append((port, matrix[:, start:stop].reshape(leading + own)))
            start = stop
        return found

    def _layer_outputs(self, outputs: Array, width: int) -> tuple[list[Array], Form]:
        """Results are flat, unless some variable has values."""
        shape = tuple(outputs.shape)
        if shape[-1:] != (width,):
            raise InputError(f"the outputs have shape {shape}, but their last axis must have length {width}")
        form = Form(shape[:-1], self.columns.declared, shape, self._own_ports, self.ports.only_output is None)
        return [outputs.reshape((math.prod(form.batch), width))], form

    def _outputs(self, library: Library, values: Any, what: str) -> tuple[list[Array], Form]:
        if isinstance(values, Mapping):
            return self._named_outputs(library, values, what)
        frame = None
        if not isinstance(values, np.ndarray) and frames.is_table(values):
            values, frame = frames.read_outputs(values, self.signature.outputs, what)
        array, only = library.floats(values, what), self.ports.only_output
        shape = tuple(array.shape)
        if only is not None and frame is None and self._is_shaped(only, shape):
            return self._at_ports(library, [(only, array)], what, by_name=False)
        self._check_width(shape, what)
        matrix = array if len(shape) == 2 else array.reshape((math.prod(shape[:-1]), self.width))
        return [matrix], Form(shape[:-1], self.columns.declared, shape, frame=frame)

    def _is_shaped(self, only: Port, shape: tuple[int, ...]) -> bool:
        """An array that could be either is flat, but for sequences and arrays of variables with values."""
        own = only.column_shape(self.columns.declared)
        if shape[-1:] != (self.width,):
            return len(own) > 1 or only.sequence is not None
        if only.sequence is not None and only.values is None:
            return True
        return only.values is not None and not only.was_boolean and len(own) > 1 and shape[-len(own) :] == own

    def _named_outputs(
        self, library: Library, arrays: Mapping[str, Any], what: str
    ) -> tuple[list[Array], Form]:
        named = []
        for name in arrays:
            port, array = self.ports.find(name), library.floats(arrays[name], f"{what}[{name!r}]")
            if port.start >= self.width:
                raise InputError(f"{name!r} is derived, so it takes no {what}; to fix its value, pass given=")
            named.append((port, array))
        named.sort(key=lambda entry: entry[0].start)
        self._check_cover([port for port, _ in named], what)
        return self._at_ports(library, named, what, by_name=True)

    def _at_ports(
        self, library: Library, named: list[tuple[Port, Array]], what: str, by_name: bool
    ) -> tuple[list[Array], Form]:
        """The arrays are floats, in the order of their columns, and cover all the outputs."""
        spans, ports = list(self.columns.declared), [port for port, _ in named]
        for port, array in named:
            axes = len(port.shape) + (port.values is not None)
            if port.sequence is not None and array.ndim >= axes:
                spans[port.sequence] = self._span(port, array.shape[-axes], what)
        first_port, first = named[0]
        shown = tuple(first.shape)
        batch = shown[: max(0, len(shown) - len(first_port.column_shape(tuple(spans))))]
        form = Form(batch, tuple(spans), shown, tuple(ports), by_name)
        rows, matrices = math.prod(batch), []
        for port, array in named:
            own = port.column_shape(form.spans)
            if array.shape != batch + own:
                raise _wrong_shape(port, tuple(array.shape), form, what)
            matrices.append(array.reshape((rows, math.prod(own))))
        if any(matrix.dtype != first.dtype for matrix in matrices):
            matrices = [library.cast(matrix, library.xp.float64) for matrix in matrices]
        return matrices, form

    def _span(self, port: Port, positions: int, what: str) -> int:
        if positions > port.shape[0]:
            raise InputError(
                f"the {what} of {port.name!r} have {positions} positions, and it has at most {port.shape[0]}"
            )
        return positions

    def _check_cover(self, ports: list[Port], what: str) -> None:
        column = 0
        for port in ports:
            if port.start < column:
                raise InputError(f"{port.name!r} has {what} twice, by itself and in its array")
            if port.start > column:
                break
            column += port.width(self.columns.declared)
        if column < self.width:
            raise InputError(f"the {what} lack {self.ports.covering(column, column + 1)[0].name!r}")

    def _check_width(self, shape: tuple[int, ...], what: str) -> None:
        if shape[-1:] != (self.width,):
            names = ", ".join(repr(port.name) for port in self._own_ports[:6])
            advice = f"; or pass them by name ({names})" if names else ""
            raise InputError(
                f"{what} have shape {shape}, but their last axis must have length {self.width}{advice}"
            )

    def _scores(self, library: Library, passed: Mapping[str, Any], form: Form, like: Array) -> list[Array]:
        scores, rows, matrices = self.signature.scores, math.prod(form.batch), []
        for name in passed:
            if name not in scores:
                raise InputError(f"no score or soft rule is named {name!r}{suggestion(str(name), scores)}")
        for name, default in self.default_scores.items():
            score, what = scores[name], f"scores[{name!r}]"
            weights = frames.in_order(passed.get(name, default), form.frame, what)
            weights = library.cast(library.beside(weights, like, what), like.dtype)
            weights = -weights if score.is_cost else weights
            if weights.shape == score.shape:
                matrices.append(weights.reshape((1, score.stop - score.start)))
                continue
            shape, own = tuple(weights.shape), score.shape
            if not _spreads_over(shape, form.batch, own):
                raise InputError(
                    f"{what} has shape {shape}, but needs {own} for every row or {form.batch + own} for each"
                )
            matrices.append(
                library.xp.broadcast_to(weights, form.batch + own).reshape((rows, math.prod(own)))
            )
        return matrices


@lru_cache(maxsize=64)
def _form_of_matrix(shape: tuple[int, ...]) -> Form:
    return Form(shape[:1], (), shape, is_matrix=True)


def _are_alike(rows: Array, others: Array) -> bool:
    return others is not None and others.shape == rows.shape and others.dtype == rows.dtype


def scores_by_name(scores: Scores) -> Mapping[str, Any]:
    if scores is None:
        return {}
    if not isinstance(scores, Mapping):
        raise InputError(f"scores= takes a mapping from names to weights, and not {type(scores).__name__}")
    return scores


def _spreads_over(shape: tuple[int, ...], batch: tuple[int, ...], own: tuple[int, ...]) -> bool:
    """Whether it ends in `own`, after axes that broadcast to the batch."""
    axes = len(shape) - len(own)
    if not 0 <= axes <= len(batch) or shape[axes:] != own:
        return False
    return all(size in (1, rows) for size, rows in zip(shape[:axes], batch[len(batch) - axes :], strict=True))


def _wrong_shape(port: Port, shape: tuple[int, ...], form: Form, what: str) -> InputError:
    """The first array sets the leading axes, so the fault may be that one's."""
    sizes, first = [str(size) for size in port.column_shape(form.spans)], form.ports[0]
    if port.sequence is not None:
        sizes[0] = "positions"
    leading = ["..."] if port is first else [str(size) for size in form.batch]
    beside = "" if port is first else f" beside {first.name!r} of shape {form.shown}"
    needed = ", ".join(leading + sizes)
    return InputError(f"the {what} of {port.name!r} have shape {shape}, but need ({needed}){beside}")
