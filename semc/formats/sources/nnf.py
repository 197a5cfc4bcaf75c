"""Circuits in the `.nnf` formats of c2d and d4."""

from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from semc import limits
from semc.circuit.circuit import AND, FALSE, OR, TRUE, Draft, literal_node
from semc.errors import Place
from semc.formats.sources.header_count import count_notes
from semc.formats.sources.imported import circuit_theory, fault, leaf
from semc.formats.sources.numbered import guessed_count_notes, variable_names
from semc.formats.sources.source import Source
from semc.formats.stored import records
from semc.options import Options

NumberedWords = list[tuple[int, list[str]]]
_C2D_LINES = "'L LITERAL', 'A COUNT CHILDREN...' or 'O VARIABLE COUNT CHILDREN...'"
_D4_LINES = "a node, such as 'o 1 0', or an arc, 'FROM TO LITERALS... 0'"


def read_nnf(text: str, path: Path, options: Options) -> Source:
    file, lines = str(path), list(records(text))
    if not lines:
        raise Place(file).error("the file has no nodes")
    return (_read_c2d if lines[0][1][0] == "nnf" else _read_d4)(lines, file, options)


def _read_c2d(lines: NumberedWords, file: str, options: Options) -> Source:
    (number, header), *lines = lines
    try:
        declared, _, count = map(int, header[1:])
    except ValueError:
        raise Place(file, number).error("expected the header 'nnf NODES EDGES VARIABLES'") from None
    if not lines:
        raise Place(file).error("the file has no nodes")
    notes = count_notes(declared, len(lines), "node", Place(file, number), options.ignore_header)
    names = variable_names(count, options.variables, file, exact=False)
    draft = Draft(len(names))
    nodes: dict[int, int] = {}
    for number, (kind, *rest) in lines:
        try:
            fields = rest[1:] if kind == "O" else rest
            if kind == "L" and len(fields) == 1:
                draft.root = leaf(fields[0], count)
            elif kind in ("A", "O") and fields and int(fields[0]) == len(fields) - 1:
                draft.root = _gate(
                    draft, AND if kind == "A" else OR, [nodes[int(word)] for word in fields[1:]]
                )
            else:
                raise ValueError
        except (KeyError, IndexError, ValueError) as error:
            raise Place(file, number).error(fault(error, _C2D_LINES)) from None
        nodes[len(nodes)] = draft.root
    return Source(circuit_theory(draft, names), notes=notes, imported=draft)


def _gate(draft: Draft, kind: int, children: list[int]) -> int:
    return draft.gate(kind, children) if children else TRUE if kind == AND else FALSE


def _read_d4(lines: NumberedWords, file: str, options: Options) -> Source:
    kinds, arcs = _d4_graph(lines, file)
    count = max((abs(literal) for out in arcs.values() for _, guard in out for literal in guard), default=0)
    names = variable_names(count, options.variables, file, exact=False)
    children = {node: [child for child, _ in out] for node, out in arcs.items()}
    try:
        order = list(TopologicalSorter(children).static_order())
    except CycleError as error:
        raise Place(file).error(f"node {error.args[1][0]} lies on a cycle") from None
    draft = Draft(len(names))
    nodes: dict[int, int] = {}
    for node in order:
        parts = [
            draft.gate(AND, [*map(literal_node, guard), nodes[child]]) if guard else nodes[child]
            for child, guard in arcs[node]
        ]
        nodes[node] = _gate(draft, AND if kinds[node] in ("a", "t") else OR, parts)
    roots = kinds.keys() - {child for below in children.values() for child in below}
    first = next(iter(kinds))
    if first not in roots and len(roots) > 1:
        raise Place(file).error(f"the circuit has {len(roots)} roots, and needs one")
    draft.root = nodes[first if first in roots else min(roots)]
    if stray := [node for node in roots if node != first and first in roots and kinds[node] in ("a", "o")]:
        raise Place(file).error(f"no arc leads to node {min(stray)}, so the file may be cut short")
    notes = guessed_count_notes(count, options.variables, file)
    if options.ignore_header:
        notes += (f"{file}: --ignore-header matched nothing, since d4's format has no header",)
    return Source(circuit_theory(draft, names), notes=notes, imported=draft)


def _d4_graph(
    lines: NumberedWords, file: str
) -> tuple[dict[int, str], dict[int, list[tuple[int, list[int]]]]]:
    """Each node's letter, and its arcs as (child, literals)."""
    kinds: dict[int, str] = {}
    listed = []
    for number, words in lines:
        try:
            if words[-1] != "0" or len(words) < 3:
                raise ValueError
            if words[0] in ("o", "a", "t", "f") and len(words) == 3:
                if int(words[1]) in kinds:
                    raise IndexError(f"node {words[1]} is defined twice")
                kinds[int(words[1])] = words[0]
            else:
                parent, child, *guard = map(int, words[:-1])
                if 0 in guard:
                    raise ValueError
                listed.append((number, parent, child, guard))
        except (IndexError, ValueError) as error:
            raise Place(file, number).error(fault(error, _D4_LINES)) from None
    limits.CIRCUIT_EDGES.check(len(listed), Place(file))
    arcs: dict[int, list[tuple[int, list[int]]]] = {node: [] for node in kinds}
    for number, parent, child, guard in listed:
        for node in (parent, child):
            if node not in kinds:
                raise Place(file, number).error(f"node {node} is never defined")
        if kinds[parent] in ("t", "f"):
            raise Place(file, number).error(f"node {parent} is a constant, and can have no arc")
        arcs[parent].append((child, guard))
    return kinds, arcs
