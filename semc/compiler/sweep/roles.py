"""What a diagram has to do for hidden and derived variables."""

from collections.abc import Container

from semc.compiler.sweep.mdd import Mdd


def projected(mdd: Mdd, root: int, hidden: Container[int]) -> int:
    """The diagram that holds where some values at the hidden levels make this one hold."""
    became = {mdd.false: mdd.false, mdd.true: mdd.true}
    for node in mdd.below(root):
        level, children = mdd.level_of[node], tuple(became[child] for child in mdd.children[node])
        if level in hidden:
            options = sorted(set(children))
            became[node] = mdd.select(options, [mdd.false, *[mdd.true] * len(options)])
        else:
            became[node] = mdd.node(level, children)
    return became[root]


def is_determined(mdd: Mdd, root: int, derived: Container[int], budget: int) -> bool:
    """Whether, within the budget, no two models are found to be able to differ at the derived levels alone.

    It follows every pair of paths that agree at the other levels.
    """
    pairs = {(root, root, False)}  # two nodes, and whether their paths have differed
    for level in range(mdd.bottom):
        following: set[tuple[int, int, bool]] = set()
        for one, other, differ in pairs:
            ones, others = mdd.branches(one, level), mdd.branches(other, level)
            budget -= len(ones)
            if level in derived:
                live = [(value, node) for value, node in enumerate(others) if node]
                budget -= len(live) ** 2
                following.update(
                    (a, b, differ or i != j) for i, a in enumerate(ones) if a for j, b in live if budget > 0
                )
            else:
                following.update((a, b, differ) for a, b in zip(ones, others, strict=True) if a and b)
            if budget <= 0:
                return False
        pairs = following
    return not any(differ for _, _, differ in pairs)
