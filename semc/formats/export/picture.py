"""Pictures of small circuits, as Graphviz source and as SVG."""

from collections.abc import Sequence
from html import escape

from semc.circuit.circuit import Circuit
from semc.formats.export.picture_layout import RADIUS, Shape, arrange, shapes_of, with_bends

_FILLS = {
    "and": "#dbe9f6",
    "or": "#fde9c9",
    "positive": "#dff0d8",
    "negative": "#f8dedc",
    "constant": "#eeeeee",
}
_MARGIN = 30


def dot_text(circuit: Circuit, labels: Sequence[str]) -> str:
    ids = {shape: f"n{number}" for number, shape in enumerate(shapes_of(circuit, labels))}
    lines = ["digraph circuit {", '  node [style=filled, fontname="sans-serif"];', "  edge [arrowhead=none];"]
    for shape, name in ids.items():
        label = shape.label.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
        outline = "circle" if shape.children else "box"
        lines.append(f'  {name} [label="{label}", shape={outline}, fillcolor="{_FILLS[shape.kind]}"];')
        lines += [f"  {name} -> {ids[child]};" for child in shape.children]
    return "\n".join([*lines, "}\n"])


def svg_text(circuit: Circuit, labels: Sequence[str]) -> str:
    shapes = with_bends(shapes_of(circuit, labels))
    arrange(shapes)
    left = min(shape.x - shape.width / 2 for shape in shapes) - _MARGIN
    width = max(shape.x + shape.width / 2 for shape in shapes) + _MARGIN - left
    height = max(shape.y for shape in shapes) + 2 * _MARGIN
    size = f'width="{width:.0f}" height="{height:.0f}"'
    view = f"{left:.0f} {-_MARGIN} {width:.0f} {height:.0f}"
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="{view}"'
        ' font-family="monospace" font-size="14" text-anchor="middle">',
        f'<rect x="{left:.0f}" y="{-_MARGIN}" {size} fill="white"/>',
        *(_wire(shape, child) for shape in shapes for child in shape.children),
        *map(_node, shapes),
        "</svg>\n",
    ]
    return "\n".join(lines)


def _wire(parent: Shape, child: Shape) -> str:
    ends = f'x1="{parent.x:.0f}" y1="{parent.y + RADIUS}" x2="{child.x:.0f}" y2="{child.y - RADIUS}"'
    return f'<line {ends} stroke="#777777"/>'


def _node(shape: Shape) -> str:
    if shape.kind == "bend":
        return f'<path d="M{shape.x:.0f} {shape.y - RADIUS}v{2 * RADIUS}" stroke="#777777"/>'
    box = f'x="{shape.x - shape.width / 2:.0f}" y="{shape.y - RADIUS}" width="{shape.width:.0f}"'
    paint = f'rx="{RADIUS if shape.children else 4}" fill="{_FILLS[shape.kind]}" stroke="#444444"'
    text = f'<text x="{shape.x:.0f}" y="{shape.y + 5}">{escape(shape.label)}</text>'
    return f'<rect {box} height="{2 * RADIUS}" {paint}/>{text}'
