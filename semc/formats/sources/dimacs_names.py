"""The names of a DIMACS file's variables: the file's own, the user's, or their numbers."""

from collections import Counter

from semc.errors import Place
from semc.formats.sources.dimacs_directives import Directives
from semc.formats.sources.numbered import CountOrNames, variable_names

_SHORTEST_PARTIAL_NAMING = 3


def column_names(
    directives: Directives, numbers: list[int], shown: int, given: CountOrNames, notes: list[str]
) -> tuple[str, ...]:
    """For the variables with these numbers, of which the first are shown and the rest hidden."""
    file = directives.file
    named = _commented_names(directives.numbered_comments, len(numbers), numbers[:shown])
    named |= {
        number: name for number, name in directives.declared_names.items() if 0 < number <= len(numbers)
    }
    if clashes := _drop_clashes(named, len(numbers)):
        listed = ", ".join(map(repr, clashes[:3])) + ", ..." * (len(clashes) > 3)
        notes.append(f"{file}: named by number the variables that share a name: {listed}")
    if given is not None:
        covered = numbers[:shown] if (given if isinstance(given, int) else len(given)) == shown else numbers
        variable_names(len(covered), given, file, exact=True)
        if not isinstance(given, int):
            named |= _names_for_the_unnamed(named, sorted(covered), given, Place(file))
    names = tuple(named.get(number) or f"x{number}" for number in numbers)
    if len(set(names)) < len(names):
        twice = Counter(names).most_common(1)[0][0]
        raise Place(file).error(f"--variables gives {twice!r}, which names a variable that is projected away")
    return names


def _commented_names(comments: list[tuple[int, str]], count: int, shown: list[int]) -> dict[int, str]:
    """`c 9 Cream Cheese` looks like `c 100 BN nodes`.

    So such comments are names only when they name each shown variable once, or count up from 1 for
    several lines.
    """
    comments = [(number, name) for number, name in comments if 1 <= number <= count]
    named = dict(comments)
    if len(named) == len(comments) and named.keys() >= set(shown):
        return named
    runs: list[dict[int, str]] = [{}]
    for number, name in comments:
        if number != len(runs[-1]) + 1:
            runs.append({})
        if number == len(runs[-1]) + 1:
            runs[-1][number] = name
    longest = max(runs, key=len)
    return longest if len(longest) >= min(count, _SHORTEST_PARTIAL_NAMING) else {}


def _drop_clashes(named: dict[int, str], count: int) -> list[str]:
    """Take away, and return, each name that two variables have. An unnamed variable has the name `x7`."""
    uses = Counter(named.values())
    clashes = [name for name, times in uses.items() if times > 1]
    for number in [number for number, name in named.items() if uses[name] > 1]:
        del named[number]
    owners = {name: number for number, name in named.items()}
    unnamed = [number for number in range(1, count + 1) if number not in named] if owners else []
    while unnamed:
        if (owner := owners.pop(f"x{unnamed.pop()}", None)) is not None:
            clashes.append(named.pop(owner))
            unnamed.append(owner)
    return clashes


def _names_for_the_unnamed(
    named: dict[int, str], numbers: list[int], given: tuple[str, ...], place: Place
) -> dict[int, str]:
    """A variable that the file names keeps its name, so the user's list can only move it."""
    own, listed = {named[number] for number in numbers if number in named}, set(given)
    new = [name for name in given if name not in own]
    if missing := own - listed:
        raise place.error(
            f"the file names its variables, so --variables orders them, and it leaves out {min(missing)!r}"
        )
    unnamed = [number for number in numbers if number not in named]
    if set(new) == {f"x{number}" for number in unnamed}:
        return {}
    return dict(zip(unnamed, new, strict=True))
