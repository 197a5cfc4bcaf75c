"""`semc info`."""

from dataclasses import asdict
from decimal import Decimal
from pathlib import Path

import click

from semc.cli.guard import INPUT
from semc.cli.output import json_option, listed, print_json, print_table


@click.command("info", short_help="Show an artifact, with its exact model count.")
@click.argument("artifact", type=INPUT)
@json_option
def command(artifact: Path, as_json: bool) -> None:
    """Show what an artifact holds, with its exact model count.

    \b
    Example:
      semc info artifacts/alpha.semc
    """
    from semc.api import load

    alpha = load(artifact)
    header, theory = alpha.artifact.header, alpha.theory
    count = str(Decimal(alpha.model_count))  # str() refuses integers of more than 4,300 digits
    if as_json:
        fields = asdict(header) | {"variables": alpha.variables, "model_count": count}
        fields |= {"nodes": alpha.circuit.nodes, "edges": alpha.circuit.edges, "clauses": len(theory.clauses)}
        print_json(fields | {"rules": [rule.name for rule in theory.rules]})
        return
    rows = {
        "variables": f"{len(alpha.variables):,}: {listed(alpha.variables)}",
        "clauses": f"{len(theory.clauses):,}" if len(theory.clauses) else "",
        "rules": listed([rule.name for rule in theory.rules], 6),
        "models": count,
        "circuit": f"{alpha.circuit.nodes:,} nodes, {alpha.circuit.edges:,} edges",
        "back end": f"{header.backend} ({header.reason})",
        "source": f"SHA-256 {header.source_sha256}",
        "includes": listed(list(header.includes)),
        "format": f"version {header.format_version}, written by semc {header.semc_version}",
    }
    print_table(None, [row for row in rows.items() if row[1]])
