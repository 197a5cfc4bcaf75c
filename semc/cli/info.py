"""`semc info`."""

from __future__ import annotations

from dataclasses import asdict
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from semc.cli.guard import INPUT
from semc.cli.output import json_option, listed, print_json, print_table

if TYPE_CHECKING:
    from semc.constraint import Constraint
    from semc.logic.signature import Declaration, Signature
    from semc.query.ports import Port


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
    # str() refuses integers of more than 4,300 digits
    count, parts = str(Decimal(alpha.model_count)) if alpha.exact else None, alpha.artifact.parts
    if as_json:
        fields = asdict(header) | {"variables": alpha.variables, "model_count": count}
        fields |= {"clauses": len(theory.clauses)}
        if parts:
            fields |= {"parts": len(parts.uses), "circuits": len(parts.circuits), "weakened": parts.weakened}
        fields |= {
            "rules": [rule.name for rule in theory.rules],
            "declarations": _declarations(alpha.signature),
        }
        print_json(
            fields | {"scores": _scores(alpha, are_costs=False), "soft_rules": _scores(alpha, are_costs=True)}
        )
        return
    rows = {
        "variables": f"{len(alpha.variables):,}: {listed(alpha.variables)}",
        **(_declared_rows(alpha) if header.sizes else {}),
        "clauses": f"{len(theory.clauses):,}" if len(theory.clauses) else "",
        "rules": listed([rule.name for rule in theory.rules], 6),
        "soft rules": listed([_score_text(*item) for item in _scores(alpha, are_costs=True).items()]),
        "scores": listed([_score_text(*item) for item in _scores(alpha, are_costs=False).items()]),
        "models": count or "unknown: it is split, so its losses and marginals are not exact",
        "weakened": listed(parts.weakened, 6) if parts else "",
        "circuit": f"{header.nodes:,} nodes, {header.edges:,} edges",
        "back end": f"{header.backend} ({header.reason})",
        "source": f"SHA-256 {header.source_sha256}",
        "includes": listed(list(header.includes)),
        "format": f"version {header.format_version}, written by semc {header.semc_version}",
    }
    print_table(None, [row for row in rows.items() if row[1]])


def _declarations(signature: Signature) -> list[dict[str, Any]]:
    """Arrays, sequences, and variables with values. A lone Boolean has no declaration."""

    def described(name: str, found: Declaration, role: str) -> dict[str, Any]:
        values = None if found.values is None else list(found.values)
        return {
            "name": name,
            "role": role,
            "shape": found.shape,
            "values": values,
            "sequence": found.first_end is not None,
        }

    in_order = sorted(signature.declarations.items(), key=lambda item: item[1].start)
    return [
        *(
            described(name, found, "output" if found.start < len(signature.outputs) else "derived")
            for name, found in in_order
        ),
        *(described(name, found, "hidden") for name, found in signature.hidden_declarations.items()),
    ]


def _declared_rows(alpha: Constraint) -> dict[str, str]:
    signature, ports = alpha.signature, alpha.forms.ports

    def written(port: Port) -> str:
        sizes = ("" if port.sequence is None else "..") + ",".join(map(str, port.shape))
        name = port.name + (f"[{sizes}]" if sizes else "")
        if isinstance(port.values, range):
            return f"{name}: {port.values[0]}..{port.values[-1]}"
        return name if port.values is None else f"{name}: [{listed(port.values)}]"

    hidden = dict.fromkeys(name.partition("[")[0].partition("=")[0] for name in signature.hidden)
    return {
        "variables": listed([written(port) for port in ports.covering(0, len(signature.outputs))]),
        "outputs": f"{len(alpha.variables):,}: {listed(alpha.variables, 6)}",
        "derived": listed([written(port) for port in ports.derived]),
        "hidden": listed(list(hidden)),
    }


def _scores(alpha: Constraint, are_costs: bool) -> dict[str, dict[str, Any]]:
    return {
        name: {
            "formula": alpha.theory.scores[name].text,
            "cost" if are_costs else "weight": alpha.scores[name],
            "fixed": score.is_fixed,
        }
        for name, score in alpha.signature.scores.items()
        if score.is_cost == are_costs
    }


def _score_text(name: str, described: dict[str, Any]) -> str:
    key = "cost" if "cost" in described else "weight"
    numbers = described[key]
    text = f"{' × '.join(map(str, numbers.shape))} weights" if numbers.shape else f"{key} {numbers:g}"
    return f"{name} ({text}{', fixed' * described['fixed']})"
