"""Writing the `.vtree` files of the SDD library."""

import numpy as np

from semc.circuit.vtree import Vtree


def vtree_text(vtree: Vtree) -> str:
    """The vtree's file, in which a node's id is its position from left to right."""
    nodes, joins, leaves = vtree.inorder, vtree.joins.tolist(), vtree.variables
    ids = np.argsort(nodes).tolist()
    lines, stack = [], [2 * leaves - 2]
    while stack:
        node = stack.pop()
        if node < leaves:
            lines.append(f"L {ids[node]} {node + 1}\n")
        else:
            left, right = joins[node - leaves]
            lines.append(f"I {ids[node]} {ids[left]} {ids[right]}\n")
            stack += [left, right]
    return f"vtree {len(nodes)}\n" + "".join(reversed(lines))
