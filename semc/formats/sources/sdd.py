"""The `.sdd` and `.vtree` files of the SDD library."""

from pathlib import Path

import numpy as np

from semc import limits
from semc.circuit.circuit import AND, FALSE, OR, TRUE, Draft
from semc.circuit.vtree import Vtree
from semc.errors import Place
from semc.formats import names
from semc.formats.sources.header_count import count_notes
from semc.formats.sources.imported import circuit_theory, fault, leaf
from semc.formats.sources.numbered import variable_names
from semc.formats.sources.source import Source
from semc.formats.stored import read_stored, records
from semc.options import Options

_SDD_LINES = "'F ID', 'T ID', 'L ID VTREE LITERAL' or 'D ID VTREE COUNT' and that many primes and subs"
_VTREE_LINES = "'L ID VARIABLE' or 'I ID LEFT RIGHT'"


def read_sdd(text: str, path: Path, options: Options) -> Source:
    vtree_path = _sibling_vtree(path)
    stored = read_stored(vtree_path)
    vtree = parse_vtree(stored.text, str(vtree_path))
    variables = variable_names(vtree.variables, options.variables, str(path), exact=True)
    draft, nodes = _parsed_sdd(text, vtree.variables, str(path))
    draft.order = vtree.order()
    notes = _count_notes(stored.text, 2 * vtree.variables - 1, "vtree", str(vtree_path), options)
    notes += _count_notes(text, nodes, "sdd", str(path), options)
    includes = {vtree_path.name: stored.sha256}
    return Source(
        circuit_theory(draft, variables), includes=includes, notes=notes, imported=draft, vtree=vtree
    )


def _sibling_vtree(path: Path) -> Path:
    stem = names.stem(path)
    for suffix in (".vtree", ".VTREE", *(f".vtree{packed}" for packed in names.COMPRESSIONS)):
        if (sibling := path.with_name(stem + suffix)).exists():
            return sibling
    raise Place(str(path)).error(f"an SDD needs its vtree, and there is no {stem}.vtree beside it")


def parse_sdd(text: str, variables: int, file: str) -> Draft:
    """Each element becomes AND(prime, sub), and a decision with several an OR of them."""
    return _parsed_sdd(text, variables, file)[0]


def _parsed_sdd(text: str, variables: int, file: str) -> tuple[Draft, int]:
    """And how many nodes the file has."""
    draft = Draft(variables)
    kinds: list[int] = []
    starts: list[int] = []
    children: list[int] = []
    nodes: dict[str, int] = {}
    lines = records(text)
    _declared_nodes(next(lines, (0, [])), "sdd", file)
    last = 1 + 2 * variables
    for number, words in lines:
        try:
            kind, size = words[0], len(words)
            if kind == "D" and size > 4 and size == 4 + 2 * int(words[3]):
                # Written out, and not through Draft.gate, since it runs once per element.
                first = last + 1
                for at in range(4, size, 2):
                    prime, sub = nodes[words[at]], nodes[words[at + 1]]
                    if sub != FALSE:
                        kinds.append(AND)
                        children += prime, sub
                        starts.append(len(children))
                        last += 1
                if last != first:
                    kinds.append(OR)
                    children += range(first, last + 1)
                    starts.append(len(children))
                    last += 1
                node = last
            elif kind == "L" and size == 4:
                node = leaf(words[3], variables)
            elif kind in ("F", "T") and size == 2:
                node = TRUE if kind == "T" else FALSE
            else:
                raise ValueError
            if (name := words[1]) in nodes:
                raise IndexError(f"node {name} is defined twice")
        except (KeyError, IndexError, ValueError) as error:
            raise Place(file, number).error(fault(error, _SDD_LINES)) from None
        nodes[name] = node
    if not nodes:
        raise Place(file).error("the file has no nodes")
    limits.CIRCUIT_EDGES.check(len(children), Place(file))
    for stored, found in ((draft.kinds, kinds), (draft.starts, starts), (draft.children, children)):
        stored.fromlist(found)
    draft.root = node
    return draft, len(nodes)


def parse_vtree(text: str, file: str) -> Vtree:
    header, *lines = list(records(text)) or [(0, [])]
    _declared_nodes(header, "vtree", file)
    variables = sum(words[0] == "L" for _, words in lines)
    limits.VARIABLES.check(variables, Place(file))
    nodes: dict[str, int] = {}
    joins: list[tuple[int, int]] = []
    for number, words in lines:
        try:
            if words[0] == "L" and len(words) == 3 and words[2].isdigit():
                nodes[words[1]] = leaf(words[2], variables) // 2 - 1
            elif words[0] == "I" and len(words) == 4:
                joins.append((nodes[words[2]], nodes[words[3]]))
                nodes[words[1]] = variables + len(joins) - 1
            else:
                raise ValueError
        except (KeyError, IndexError, ValueError) as error:
            raise Place(file, number).error(fault(error, _VTREE_LINES)) from None
    vtree = Vtree(np.array(joins, np.int32).reshape(-1, 2))
    if vtree.variables != variables or not vtree.is_well_formed():
        raise Place(file).error("the nodes do not form one tree with each variable at one leaf")
    return vtree


def _declared_nodes(record: tuple[int, list[str]], keyword: str, file: str) -> int:
    number, words = record
    if len(words) != 2 or words[0] != keyword or not words[1].isdecimal() or len(words[1]) > 18:
        raise Place(file, number).error(f"expected the header '{keyword} NODES'")
    return int(words[1])


def _count_notes(text: str, found: int, keyword: str, file: str, options: Options) -> tuple[str, ...]:
    header = next(records(text))
    declared = _declared_nodes(header, keyword, file)
    return count_notes(declared, found, "node", Place(file, header[0]), options.ignore_header)
