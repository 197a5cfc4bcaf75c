"""Writing a circuit in c2d's `.nnf` format."""

from semc.circuit.circuit import AND, FALSE, TRUE, Circuit, signed_literal


def c2d_text(circuit: Circuit) -> str:
    """The nodes under the root, in c2d's format."""
    gates, leaves = circuit.gates.tolist(), circuit.leaves
    used = bytearray(circuit.nodes)
    used[circuit.root] = True
    for node in range(circuit.root, leaves - 1, -1):
        if used[node]:
            _, left, right = gates[node - leaves]
            used[left] = used[right] = True
    ids: dict[int, int] = {}
    lines, edges = [], 0
    for node in (node for node, is_used in enumerate(used) if is_used):
        ids[node] = len(ids)
        if node >= leaves:
            kind, left, right = gates[node - leaves]
            lines.append(f"{'A' if kind == AND else 'O 0'} 2 {ids[left]} {ids[right]}\n")
            edges += 2
        else:
            lines.append({FALSE: "O 0 0\n", TRUE: "A 0\n"}.get(node) or f"L {signed_literal(node)}\n")
    return f"nnf {len(lines)} {edges} {circuit.variables}\n" + "".join(lines)
