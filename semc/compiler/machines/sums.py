"""Bounded sums. Their states are partial sums of any size, so they merge as intervals and not as rows.

Carries come out of that by themselves: with the digits of a number in order, from either end, the partial
sums fall into a few intervals at each digit.
"""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from semc.compiler.machines.diagram import Check, Decision, Diagram, Input

_Interval = tuple[int, int, int]  # the first partial sum, the last, and their node


class Target(NamedTuple):
    """`low <= total <= high`; or with a modulus, `(total - low) % modulus <= high - low`."""

    low: int
    high: int
    modulus: int = 0


def sum_diagram(weights: Sequence[int], target: Target, inputs: Sequence[Input], check: Check) -> Diagram:
    """Partial sums that no later choice tells apart form an interval, and share a node."""
    modulus = target.modulus
    if modulus:
        weights = [weight if abs(weight) < modulus else weight % modulus for weight in weights]
    addends = [(0, *(weights[argument] for argument in read)) for read in inputs]
    intervals = _settled_intervals(addends, target)
    firsts = [[interval[0] for interval in level] for level in intervals]
    nodes: dict[Decision, int] = {}

    # Each entry is a level, a partial sum, and for the values tried so far, the node that each leads to
    # after how far the sum could fall and rise and still lead there. Level -1 leads to the root.
    stack: list[tuple[int, int, list[tuple[int, int, int]]]] = [(-1, 0, [])]
    addends.append((0,))
    size = 0
    while True:
        level, total, reached = stack[-1]
        firsts_below, below = firsts[level + 1], intervals[level + 1]
        for addend in addends[level][len(reached) :]:
            partial = (total + addend) % modulus if modulus else total + addend
            first, last, node = below[bisect_right(firsts_below, partial) - 1]
            if partial > last:
                stack.append((level + 1, partial, []))
                break
            reached.append((partial - first, last - partial, node))
        else:
            falls, rises, children = zip(*reached, strict=True)
            node = children[0]
            if level < 0:
                return Diagram(list(nodes), node)
            stack.pop()
            if children.count(node) < len(children):
                node = nodes.setdefault((inputs[level], children), 2 + len(nodes))
            first = max(total - min(falls), intervals[level][0][1] + 1)
            index = bisect_right(firsts[level], first)
            firsts[level].insert(index, first)
            intervals[level].insert(index, (first, total + min(rises), node))
            size += len(children) // 2
            check(size)


def _settled_intervals(addends: list[tuple[int, ...]], target: Target) -> list[list[_Interval]]:
    """For each level, the partial sums that decide the rule. The first interval lies below every other."""
    low, high, modulus = target
    far = 1 + abs(low) + abs(high) + 2 * sum(max(values) - min(values) for values in addends)
    levels = []
    least = most = 0  # what the rest can add
    for values in [(0,), *reversed(addends)]:
        least, most = least + min(values), most + max(values)
        within = low - least, high - most, 1
        if not modulus:
            settled = [(-far, low - most - 1, 0), within, (high - least + 1, far, 0)]
        else:
            between = high - least + 1, low + modulus - most - 1, 0
            settled = sorted([(-1, -1, 0), *_wrapped(within, modulus), *_wrapped(between, modulus)])
        levels.append([interval for interval in settled if interval[0] <= interval[1]])
    return levels[::-1]


def _wrapped(interval: _Interval, modulus: int) -> list[_Interval]:
    """The residues of an interval, as two intervals that may be empty."""
    first, last, node = interval
    first, last = first % modulus, first % modulus + last - first
    return [(first, min(last, modulus - 1), node), (0, min(last - modulus, first - 1), node)]
