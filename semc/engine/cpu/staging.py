"""Copying between the rows of a matrix and the columns of a tile, which have one row in each lane."""

from llvmlite import ir

from semc.engine.cpu.emit import Array, Function, Value, size_of
from semc.engine.cpu.machine import Machine


def transpose(
    function: Function, matrix: Array, stride: Value, width: Value, rows: Array, columns: Array, inward: bool
) -> None:
    """In square blocks, the last of which may overlap the one before. `rows` has an index for each lane."""
    element, lanes = matrix.kind, columns.kind.count
    staged = columns.at(0, element)

    def copy(size: int) -> None:
        block = ir.VectorType(element, size)
        with function.loop(0, lanes, size) as lane:
            row_starts = [matrix.at(rows[lane + offset] * stride) for offset in range(size)]
            with function.loop(0, width, size) as start:
                column = start.at_most(width - size)
                first = staged.at(column * lanes + lane)
                in_rows = [row.at(column, block) for row in row_starts]
                in_columns = [first.at(offset * lanes, block) for offset in range(size)]
                sources, targets = (in_rows, in_columns) if inward else (in_columns, in_rows)
                vectors = _transposed([source[0] for source in sources])
                for target, vector in zip(targets, vectors, strict=True):
                    target[0] = vector

    side = min(lanes, 32 // size_of(element))
    with function.either(width >= side) as (wide, narrow):
        with wide:
            copy(side)
        with narrow:
            copy(1)


def fill(machine: Machine, columns: Array, start: Value | int, stop: Value, number: float) -> None:
    with machine.function.loop(start, stop) as column:
        columns[column] = machine.function.constant(columns.kind, number)


def _transposed(vectors: list[Value]) -> list[Value]:
    """Swap ever smaller blocks across the diagonal."""
    size = len(vectors)
    for step in (1 << power for power in reversed(range(size.bit_length() - 1))):
        low = [size + lane - step if lane & step else lane for lane in range(size)]
        high = [size + lane if lane & step else lane + step for lane in range(size)]
        vectors = [
            vectors[i & ~step].shuffle(vectors[i | step], high if i & step else low) for i in range(size)
        ]
    return vectors
