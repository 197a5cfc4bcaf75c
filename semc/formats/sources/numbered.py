"""Naming the variables of formats that only number them."""

from collections import Counter

from semc import limits
from semc.errors import Place

CountOrNames = int | tuple[str, ...] | None


def variable_names(
    count: int, given: CountOrNames, file: str, *, exact: bool, prefix: str = "x", first: int = 1
) -> tuple[str, ...]:
    """The user's names, or numbered ones. The file has `count` variables, or at least so many."""
    place = Place(file)
    wanted = count if given is None else given if isinstance(given, int) else len(given)
    limits.VARIABLES.check(max(count, wanted), place)
    if wanted < count or (exact and wanted != count):
        verb = "has" if exact else "uses"
        raise place.error(f"the file {verb} {count:,} variables, but --variables gives {wanted:,}")
    numbered = tuple(f"{prefix}{number}" for number in range(first, first + wanted))
    if given is None or isinstance(given, int):
        return numbered
    for name, uses in Counter(given).items():
        if uses > 1 or not name:
            raise place.error(f"--variables gives {f'{name!r} twice' if name else 'an empty name'}")
    # `x2,x1` gives the order of the columns: it does not swap what the two names mean.
    return numbered if set(given) == set(numbered) else tuple(given)


def guessed_count_notes(count: int, given: CountOrNames, file: str) -> tuple[str, ...]:
    if given is not None:
        return ()
    return (f"{file} does not say how many variables it has: took {count:,}; --variables sets more",)
