"""Bounded sums. Their states are partial sums of any size, so they merge as intervals and not as rows.

Carries come out of that by themselves: with the digits of a number in order, from either end, the partial
sums fall into a few intervals at each digit.
"""

from bisect import bisect_right
from collections.abc import Sequence
from operator import sub

from semc import limits
from semc.compiler.machines.diagram import Decision, Diagram, Input
from semc.logic.formula import Bounds

_Interval = tuple[int, int, int]  # the first partial sum, the last, and their node


def sum_diagram(bounds: Bounds, inputs: Sequence[Input]) -> Diagram:
    """Partial sums that no later choice tells apart form an interval, and share a node."""
    addends = [(0, *(bounds.weights[argument] for argument in read)) for read in inputs]
    least, most = [0] * (len(inputs) + 1), [0] * (len(inputs) + 1)  # what the rest can add
    for level in reversed(range(len(inputs))):
        least[level] = least[level + 1] + min(addends[level])
        most[level] = most[level + 1] + max(addends[level])
    far = 1 + abs(bounds.low) + abs(bounds.high) + 2 * (most[0] - least[0])
    intervals = [_settled(bounds, *reach, far) for reach in zip(least, most, strict=True)]
    firsts = [[interval[0] for interval in level] for level in intervals]
    nodes: dict[Decision, int] = {}

    # Each entry is a level, a partial sum, and the intervals that its first values are known to lead to.
    stack: list[tuple[int, int, list[_Interval]]] = [(-1, 0, [])]
    addends.append((0,))  # level -1, which leads to the root
    visited = 0
    while True:
        level, total, reached = stack[-1]
        firsts_below, below = firsts[level + 1], intervals[level + 1]
        for addend in addends[level][len(reached) :]:
            partial = total + addend
            interval = below[bisect_right(firsts_below, partial) - 1]
            if partial > interval[1]:
                stack.append((level + 1, partial, []))
                break
            reached.append(interval)
        else:
            if level < 0:
                return Diagram(list(nodes), reached[0][2])
            stack.pop()
            lows, highs, children = zip(*reached, strict=True)
            first, last = max(map(sub, lows, addends[level])), min(map(sub, highs, addends[level]))
            node = children[0]
            if children.count(node) < len(children):
                node = nodes.setdefault((inputs[level], children), 2 + len(nodes))
            index = bisect_right(firsts[level], first)
            firsts[level].insert(index, first)
            intervals[level].insert(index, (first, last, node))
            visited += 1
            limits.DIAGRAM_NODES.check(visited)


def _settled(bounds: Bounds, least: int, most: int, far: int) -> list[_Interval]:
    """The partial sums that decide the rule, when the rest adds from `least` to `most`."""
    too_small, too_large = (-far, bounds.low - most - 1, 0), (bounds.high - least + 1, far, 0)
    within = bounds.low - least, bounds.high - most, 1
    return [too_small, within, too_large] if within[0] <= within[1] else [too_small, too_large]
