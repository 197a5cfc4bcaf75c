"""A head's steps on the CPU engine, as a JAX primitive that takes any share of a batch's rows."""

import itertools
import math
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import Primitive
from jax.extend.mlir import ir
from jax.interpreters import batching, mlir

from semc.errors import InputError, RowError
from semc.jax import foreign
from semc.learn.operation import Head
from semc.learn.steps import Step
from semc.query.arrays import as_rows
from semc.query.batch import Batch, Spans

_TARGET = "semc_step"


@dataclass(frozen=True)
class _Job:
    head: Head
    step: Step
    spans: Spans
    is_present: tuple[bool, ...]  # of the inputs, what is given, the labels and the direction

    def __repr__(self) -> str:
        return ".".join(self.step)

    def widths(self, inputs: int) -> tuple[int, int]:
        return int(self.step.has_value), self.step.result_width(self.head, inputs, self.spans)

    def run(self, matrices: Sequence[np.ndarray], outputs: Sequence[np.ndarray]) -> None:
        """A bad row gives NaN. Each check names all the rows that fail it, and the rest run again."""
        rows: Any = slice(None)
        while True:
            present = (matrix[rows] for matrix in matrices)
            inputs, given, labels, direction = [next(present) if has else None for has in self.is_present]
            try:
                parts = self.step.run(self.head, Batch(inputs, given, labels, self.spans), direction)
            except RowError as error:
                rows = np.delete(np.arange(len(matrices[0]))[rows], error.rows)
                for output in outputs:
                    output.fill(math.nan)
            else:
                outputs[0][rows], outputs[1][rows] = parts
                return


def on_host(head: Head, step: Step, spans: Spans, arrays: Sequence[Array | None]) -> Sequence[Array]:
    job = _Job(head, step, spans, tuple(array is not None for array in arrays))
    inputs, *others = [array for array in arrays if array is not None]
    if others and isinstance(inputs, jax.core.Tracer):
        # The results take their type from the inputs, which under `shard_map` must vary as the others do.
        inputs = jax.lax.concatenate([inputs, *(other[:, :0] for other in others)], 1)
    return _step.bind(inputs, *others, job=job)


def _in_numpy(*arrays: Any, job: _Job) -> list[np.ndarray]:
    *leading, width = arrays[0].shape
    outputs = [np.empty((*leading, own), arrays[0].dtype) for own in job.widths(width)]
    job.run([as_rows(np.asarray(array)) for array in arrays], [as_rows(output) for output in outputs])
    return outputs


def _eagerly(*arrays: Any, job: _Job) -> Sequence[Array]:
    if any(isinstance(array, Array) and len(array.devices()) > 1 for array in arrays):
        return _compiled(*arrays, job=job)
    is_committed = isinstance(arrays[0], Array) and arrays[0].committed
    return jax.device_put(_in_numpy(*arrays, job=job), arrays[0].device if is_committed else None)


def _types(inputs: Any, *others: Any, job: _Job) -> list[Any]:
    return [
        inputs.update(shape=(*inputs.shape[:-1], width), weak_type=False)
        for width in job.widths(inputs.shape[-1])
    ]


def _batched(arrays: Sequence[Array], axes: Sequence[int | None], *, job: _Job) -> tuple[Any, list[int]]:
    size = next(array.shape[axis] for array, axis in zip(arrays, axes, strict=True) if axis is not None)
    moved = [
        jnp.broadcast_to(array, (size, *array.shape)) if axis is None else jnp.moveaxis(array, axis, 0)
        for array, axis in zip(arrays, axes, strict=True)
    ]
    return _step.bind(*moved, job=job), [0, 0]


_jobs: weakref.WeakValueDictionary[int, _Job] = weakref.WeakValueDictionary()
_numbers = itertools.count()


def _as_custom_call(context: Any, *operands: Any, job: _Job) -> Any:
    _refuse_export(context, job)
    number = next(_numbers)
    _jobs[number] = job
    # Nothing calls this. But the executable then holds the job, and XLA runs it on the calling thread, which
    # saves waking another.
    context.module_context.add_host_callback(job.run)
    attributes = {  # for JAX's older partitioner, and for Shardy
        "mhlo.frontend_attributes": ir.DictAttr.get(
            {"num_batch_dims": ir.StringAttr.get(str(context.avals_in[0].ndim - 1))}
        ),
        "sdy.sharding_rule": _sharding_rule(context.avals_in, context.avals_out),
    }
    return jax.ffi.ffi_lowering(_TARGET, extra_attributes=attributes)(
        context, *operands, job=np.int64(number)
    )


def _sharding_rule(arguments: Sequence[Any], results: Sequence[Any]) -> Any:
    """The leading axes are shared and may be divided. Each array's last axis is its own, and stays whole."""
    leading = arguments[0].shape[:-1]
    sizes = [*leading, *(array.shape[-1] for array in (*arguments, *results))]
    names = [chr(ord("i") + factor) for factor in range(len(sizes))]
    shared, own = names[: len(leading)], names[len(leading) :]
    axes = [f"[{', '.join([*shared, last])}]" for last in own]
    return ir.Attribute.parse(
        f"#sdy.op_sharding_rule<({', '.join(axes[: len(arguments)])})->({', '.join(axes[len(arguments) :])}) "
        f"{{{', '.join(f'{name}={size}' for name, size in zip(names, sizes, strict=True))}}} "
        f"need_replication={{{', '.join(own)}}}, custom>"
    )


def _as_callback(context: Any, *operands: Any, job: _Job) -> Any:
    """From an accelerator, for the operations that have no portable form."""
    _refuse_export(context, job)
    return mlir.lower_fun(_called_back, multiple_results=True)(context, *operands, job=job)


def _refuse_export(context: Any, job: _Job) -> None:
    if not context.module_context.lowering_parameters.for_export:
        return
    if job.step.operation(job.head).on_device:
        raise InputError("to export a function that calls semc, trace it inside `with semc.jax.portable():`")
    raise InputError("exporting needs one circuit for the whole constraint, and it is split into parts")


def _called_back(*arrays: Array, job: _Job) -> Sequence[Array]:
    shapes = [
        jax.ShapeDtypeStruct((*arrays[0].shape[:-1], width), arrays[0].dtype)
        for width in job.widths(arrays[0].shape[-1])
    ]
    return jax.pure_callback(partial(_in_numpy, job=job), shapes, *arrays)


_step = Primitive(_TARGET)
_step.multiple_results = True
_compiled = jax.jit(_step.bind, static_argnames="job")
_step.def_impl(_eagerly)
_step.def_abstract_eval(_types)
batching.primitive_batchers[_step] = _batched
mlir.register_lowering(_step, _as_callback)
mlir.register_lowering(_step, _as_custom_call, platform="cpu")
foreign.register(_TARGET, lambda number, matrices, outputs: _jobs[number].run(matrices, outputs))
