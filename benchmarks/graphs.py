"""Compiling each graph rule whole, on the largest square grid that is still quick."""

import json
from pathlib import Path

from benchmarks.measure import Setting, Table, command

_RULES = {  # the variables, and the rule
    "path, 10×10": ("x[180]", "path(grid(10, 10), x, [0, 99])"),
    "directed_path, 9×9": ("x[288]", "directed_path(grid(9, 9, directed=true), x, [0, 80])"),
    "node_path, 10×10 with diagonals": ("x[10, 10]", "node_path(grid(10, 10, diagonals=true), x, [0, 99])"),
    "perfect matching, 12×12": ("x[264]", "matching(grid(12, 12), x, perfect=true)"),
    "spanning_tree, 8×8": ("x[112]", "spanning_tree(grid(8, 8), x)"),
    "spanning_tree, 4×300": ("x[2096]", "spanning_tree(grid(4, 300), x)"),
    "connected edges, 8×8": ("x[112]", "connected(grid(8, 8), x)"),
    "connected nodes, 9×9": ("x[9, 9]", "connected(grid(9, 9), nodes=x)"),
}


def run(setting: Setting) -> list[Table]:
    table = Table("graphs", ["Rule", "Edges", "Seconds", "MiB"])
    for name, (variables, rule) in _RULES.items():
        Path("graph.yaml").write_text(json.dumps({"variables": [variables], "constraints": [rule]}))
        done = command("compile", "graph.yaml", "-o", "graph.semc", "--no-cache", "--json")
        [made] = json.loads(done.output)["artifacts"]
        table.add(name, made["edges"], *done[:2])
    return [table]
