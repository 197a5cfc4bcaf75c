"""How much a constraint declares, counted as its author would."""

from semc.logic.signature import Signature


def signature_sizes(signature: Signature) -> dict[str, int]:
    """Nothing, if it has only Boolean outputs. A sequence counts as one, and not among the variables."""
    outputs, costs = len(signature.outputs), sum(score.is_cost for score in signature.scores.values())
    sizes = {
        "variables": outputs,
        "outputs": outputs,
        "derived": len(signature.derived),
        "sequences": len(signature.sequences),
        "scores": len(signature.scores) - costs,
        "soft_rules": costs,
    }
    for found in signature.declarations.values():
        columns = found.stop - found.start
        variables = 0 if found.first_end is not None else columns // len(found.values or [True])
        sizes["variables" if found.start < outputs else "derived"] += variables - columns
    is_plain = sizes["variables"] == outputs and not (signature.derived or signature.scores)
    return {} if is_plain else sizes
