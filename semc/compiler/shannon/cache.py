"""The cache of components. Keys are compact but exact: a hash only finds the candidates."""

from typing import Any

from semc.compiler.shannon.state import (
    AT_ENTRIES,
    AT_GATES,
    CHAIN,
    ENTRIES,
    GATES,
    HASH,
    KEY_START,
    KEYS,
    NODE,
    WORK,
    Search,
)
from semc.jit import helper


@helper
def _put(keys: Any, at: int, number: int) -> int:
    """Write it seven bits to a byte, and return where it ends."""
    while number >= 128:
        keys[at] = number & 127 | 128
        number >>= 7
        at += 1
    keys[at] = number
    return at + 1


@helper
def _write_key(s: Search, record: int) -> int:
    """Write a component's exact key after the stored ones, and return where it ends.

    Its variables settle which implications and whole clauses it has. That leaves the shortened
    clauses, and for each diagram its node and the variables ahead of it that are true already.
    """
    stack, keys, at = s.stack, s.keys, s.n[KEYS]
    first_part = record + 2 + stack[record]
    index, previous = record + 2, 0
    while index < first_part:
        run_start = index
        index += 1
        while index < first_part and stack[index] == stack[index - 1] + 1:
            index += 1
        at = _put(keys, _put(keys, at, stack[run_start] - previous), index - run_start)
        previous = stack[index - 1]
    at, previous = _put(keys, at, 0), 0
    for index in range(first_part, first_part + stack[record + 1]):
        part = stack[index]
        if part < 0:
            at = _put(keys, _put(keys, at, 0), -part)
            ahead = s.diagram[-part, 0]
            while s.tested[ahead]:
                if s.value[2 * s.tested[ahead]] > 0:
                    at = _put(keys, at, s.tested[ahead])
                ahead += 1
            at = _put(keys, at, 0)
        elif part & 1:
            at, previous = _put(keys, at, (part - previous) >> 1), part
    return at


@helper
def entry_of(s: Search, record: int) -> int:
    """The cache entry of a component. A new one has no node yet."""
    n, keys, entries = s.n, s.keys, s.entries
    start, end = n[KEYS], _write_key(s, record)
    digest = end - start
    for at in range(start, end):
        digest = (digest * 1000003 + int(keys[at])) & 0xFFFFFFFFFF
    digest ^= digest >> 20
    n[WORK] += 20 + end - start
    entry = s.buckets[digest & (len(s.buckets) - 1)]
    while entry:
        other = entries[entry, KEY_START]
        if entries[entry, HASH] == digest and entries[entry + 1, KEY_START] - other == end - start:
            matched = 0
            while matched < end - start and keys[start + matched] == keys[other + matched]:
                matched += 1
            if matched == end - start:
                return entry
        entry = entries[entry, CHAIN]
    entry = n[ENTRIES]
    entries[entry, HASH], entries[entry, NODE] = digest, -1
    entries[entry + 1, KEY_START] = n[KEYS] = end
    n[ENTRIES] += 1
    link_entry(s, entry)
    return entry


@helper
def link_entry(s: Search, entry: int) -> None:
    bucket = s.entries[entry, HASH] & (len(s.buckets) - 1)
    s.entries[entry, CHAIN] = s.buckets[bucket]
    s.buckets[bucket] = entry


@helper
def forget_since(s: Search, frame: int) -> None:
    n = s.n
    for entry in range(n[ENTRIES] - 1, s.frames[frame, AT_ENTRIES] - 1, -1):
        s.buckets[s.entries[entry, HASH] & (len(s.buckets) - 1)] = s.entries[entry, CHAIN]
    n[ENTRIES], n[GATES] = s.frames[frame, AT_ENTRIES], s.frames[frame, AT_GATES]
    n[KEYS] = s.entries[n[ENTRIES], KEY_START]
