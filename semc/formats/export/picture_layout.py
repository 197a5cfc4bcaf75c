"""A circuit reduced to what a person wants to see, and arranged in layers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from statistics import fmean

from semc import limits
from semc.circuit.circuit import AND, FALSE, TRUE, Circuit

RADIUS = 15
_GAP = 14
_LAYER_HEIGHT = 76
_CHARACTER_WIDTH = 8.5
_SWEEPS = 8


@dataclass(eq=False)
class Shape:
    kind: str  # "and", "or", "positive", "negative", "constant", or "bend" in a long wire
    label: str
    children: list["Shape"] = field(default_factory=list)
    layer: int = 0
    x: float = 0

    @property
    def width(self) -> float:
        if self.kind == "bend":
            return 0
        return 2 * RADIUS if self.children else _CHARACTER_WIDTH * len(self.label) + 16

    @property
    def y(self) -> float:
        return _LAYER_HEIGHT * self.layer


def shapes_of(circuit: Circuit, labels: Sequence[str]) -> list[Shape]:
    """The root's shape and those below it, parents first. A chain of gates of one kind is one shape."""
    gates = _gates_under_root(circuit)
    uses = Counter(child for _, *children in gates.values() for child in children)
    inputs: dict[int, list[int]] = {}
    for node in sorted(gates):
        kind, *children = gates[node]
        inputs[node] = []
        for child in children:
            merges = child in gates and gates[child][0] == kind and uses[child] == 1
            inputs[node] += inputs.pop(child) if merges else [child]
    limits.PICTURE_NODES.check(len(inputs) + len(uses.keys() - gates.keys()))
    shapes = {node: Shape(*(("and", "∧") if gates[node][0] == AND else ("or", "∨"))) for node in inputs}
    leaves: dict[tuple[int, int], Shape] = {}
    for node in reversed(inputs):
        parent = shapes[node]
        for child in dict.fromkeys(inputs[node]):
            # A literal is drawn once in each layer that uses it, so that its lines stay short.
            shape = shapes.get(child) or leaves.setdefault((child, parent.layer), _leaf(child, labels))
            shape.layer = max(shape.layer, parent.layer + 1)
            parent.children.append(shape)
    return [*reversed(shapes.values()), *leaves.values()] or [_leaf(circuit.root, labels)]


def _gates_under_root(circuit: Circuit) -> dict[int, list[int]]:
    gates: dict[int, list[int]] = {}
    stack = [circuit.root]
    while stack:
        node = stack.pop()
        if node >= circuit.leaves and node not in gates:
            gates[node] = circuit.gates[node - circuit.leaves].tolist()
            stack += gates[node][1:]
            # No picture within the limit has more two-input gates than the square of its nodes.
            limits.PICTURE_NODES.check(int(len(gates) ** 0.5))
    return gates


def _leaf(node: int, labels: Sequence[str]) -> Shape:
    if node in (FALSE, TRUE):
        return Shape("constant", labels[node])
    label = "".join(c if c.isprintable() else " " for c in labels[node])
    return Shape("negative" if node & 1 else "positive", label)


def with_bends(shapes: list[Shape]) -> list[Shape]:
    """Give each wire a place in every layer that it crosses, so that it passes behind no shape."""
    bends: dict[tuple[Shape, int], Shape] = {}
    for shape in shapes:
        for position, child in enumerate(shape.children):
            below = child
            for layer in range(child.layer - 1, shape.layer, -1):
                below = bends.setdefault((child, layer), Shape("bend", "", [below], layer))
            shape.children[position] = below
    return [*shapes, *bends.values()]


def arrange(shapes: list[Shape]) -> None:
    """Set each shape's x, by pulling it toward its neighbours in sweeps down and up."""
    layers: list[list[Shape]] = [[] for _ in range(1 + max(shape.layer for shape in shapes))]
    parents: dict[Shape, list[Shape]] = {shape: [] for shape in shapes}
    for shape in shapes:
        layers[shape.layer].append(shape)
        for child in shape.children:
            parents[child].append(shape)
    for sweep in range(2 * _SWEEPS):
        for layer in reversed(layers) if sweep % 2 else layers:
            for shape in layer:
                neighbours = (sweep % 2 and shape.children) or parents[shape] or [shape]
                shape.x = fmean(neighbour.x for neighbour in neighbours)
            if not sweep % 2:  # order follows the parents alone, which keeps subtrees apart
                layer.sort(key=lambda shape: shape.x)
            _spread(layer)


def _spread(layer: list[Shape]) -> None:
    """Move shapes apart until none overlap, keeping their order."""
    offsets = [0, *accumulate((left.width + right.width) / 2 + _GAP for left, right in pairwise(layer))]
    slack = [shape.x - offset for shape, offset in zip(layer, offsets, strict=True)]
    pushed_right, pushed_left = accumulate(slack, max), reversed(list(accumulate(reversed(slack), min)))
    for shape, offset, right, left in zip(layer, offsets, pushed_right, pushed_left, strict=True):
        shape.x = offset + (right + left) / 2
