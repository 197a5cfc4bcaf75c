"""The inputs and outputs of an exported constraint."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, helper

from semc.api import constraint_from
from semc.constraint import Constraint
from semc.engine import queries
from semc.errors import InputError, LimitError
from semc.onnx.graph import declaration
from semc.onnx.inputs import Inputs
from semc.onnx.tracer import Tracer
from semc.query.arrays import refuse
from semc.query.distribution import NO_MASS
from semc.version import VERSION

OUTPUTS = ("loss", "marginals", "state")
INPUTS = ("lengths", "mask", "given", "scores")
_OPSET, _IR_VERSION = 18, 8
_MOST_BYTES = 2**31 - 1  # of a protocol buffer


def to_model(
    constraint: Any,
    *,
    inputs: Sequence[str] = (),
    outputs: Sequence[str] = OUTPUTS,
    float64: bool = True,
) -> ModelProto:
    """`inputs` are those to take beside `logits`. With `float64=False`, it computes in float32 alone."""
    constraint = constraint_from(constraint)
    if not constraint.exact:
        raise constraint.artifact.needs_whole("exporting")
    _check(constraint, inputs, outputs)
    tracer, forms = Tracer(float64), constraint.forms
    arrays = Inputs(tracer, forms)
    batch, form = arrays.read(inputs)
    found = {}
    if "marginals" in outputs:
        found["loss"], flows = constraint.distribution.run(queries.MARGINALS, batch)
        flows = refuse(found["loss"] == np.inf, NO_MASS, flows)
        found["marginals"] = forms.marginals(form, flows[:, forms.score_weights :])
    elif "loss" in outputs:
        found["loss"] = constraint.distribution.run(queries.LOSS, batch)[0]
    if "state" in outputs:
        found["state"] = forms.states(
            arrays, form, constraint.distribution.conditioned(queries.BEST, batch)[1]
        )

    results = [(name, *arrays.as_passed(found[name])) for name in OUTPUTS if name in outputs]
    graph = tracer.graph.finished(
        [
            declaration(own.name, own.dtype, arrays.free_shapes.get(own.name, own.shape))
            for own in tracer.inputs
        ],
        [(value.name, declaration(name, value.dtype, shape)) for name, value, shape in results],
    )
    if sum(len(table.raw_data) for table in graph.initializer) > _MOST_BYTES:
        raise LimitError("the graph's tables would pass the 2 GiB that an ONNX file can hold")
    model = helper.make_model(
        graph,
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="semc",
        producer_version=VERSION,
    )
    helper.set_model_props(model, {"variables": "\n".join(constraint.variables)})
    return model


def _check(constraint: Constraint, inputs: Sequence[str], outputs: Sequence[str]) -> None:
    for what, chosen, known in (("input", inputs, INPUTS), ("output", outputs, OUTPUTS)):
        for name in chosen:
            if name not in known:
                raise InputError(f"there is no {what} {name!r}: choose from {', '.join(known)}")
    if not outputs:
        raise InputError("a graph needs at least one output")
    for name, lacked in (("lengths", "sequences"), ("mask", "sequences"), ("scores", "scores")):
        if name in inputs and not getattr(constraint.signature, lacked):
            raise InputError(f"the input {name!r} is for a constraint with {lacked}, and this one has none")
    if "lengths" in inputs and "mask" in inputs:
        raise InputError("take only one of the inputs 'lengths' and 'mask'")
