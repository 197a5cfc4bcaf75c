"""Enumerating the states of variables with several values, for comparing a theory with plain Python."""

from itertools import product
from pathlib import Path

import numpy as np

from semc.formats.language.document import read_yaml
from semc.logic.evaluate import holds
from semc.options import Options


def source_of(text):
    return read_yaml(text, Path("a.yaml"), Options())


def theory_with(variables, *rules, more=""):
    """`variables` are separated by `;`."""
    lines = ["variables:", *(f"  - {each.strip()}" for each in variables.split(";")), "constraints:"]
    return source_of("\n".join([*lines, *(f"  - {rule}" for rule in rules), more])).theory


def every_state(signature):
    """Each state as a mapping from names to values, and all as columns. A sequence is a tuple."""
    options = dict.fromkeys(signature.outputs, (0, 1))
    for name, (start, shape, values, first_end) in signature.declarations.items():
        for column in signature.names[start : signature.declarations[name].stop]:
            options.pop(column, None)
        own = (0, 1) if values is None else values
        lengths = range(shape[0] + 1) if first_end is not None else shape
        options[name] = [row for size in lengths for row in product(own, repeat=size)] if shape else own
    states = [dict(zip(options, chosen, strict=True)) for chosen in product(*options.values())]
    return states, columns_of(signature, states)


def columns_of(signature, states):
    columns = np.zeros((len(states), len(signature.names)), np.bool_)
    for row, state in zip(columns, states, strict=True):
        for name, value in state.items():
            found = signature.declarations.get(name)
            cells = (
                {f"{name}[{i}]": v for i, v in enumerate(value)} if found and found.shape else {name: value}
            )
            for cell, own in cells.items():
                if found and found.values:
                    row[signature.columns[f"{cell}={own}"]] = True
                else:
                    row[signature.columns[cell]] = own
            if found and found.first_end is not None:
                row[found.first_end + len(value) : found.first_end + found.shape[0]] = True
    return columns


def assert_means(theory, meaning):
    states, columns = every_state(theory.signature)
    found = holds(theory, columns)
    wrong = [state for state, held in zip(states, found, strict=True) if held != bool(meaning(**state))]
    assert not wrong, (theory.rules[0].text, wrong[:3])
