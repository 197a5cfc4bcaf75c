"""A PySDD manager, with its work counted. Only the worker process may import this module."""

import errno
import os
import re
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pysdd import sdd as pysdd

from semc.circuit.circuit import signed_literal
from semc.circuit.vtree import Vtree
from semc.compiler.algebra import Algebra, OverBudgetError
from semc.compiler.effort import Effort
from semc.errors import InputError, NoStackError
from semc.formats.export.vtree import vtree_text
from semc.formats.sources.sdd import parse_vtree

SddNode = Any

_STACK_PER_LEVEL = 52 * 1024  # each level of an apply takes 48 KiB
_LARGEST_STACK = 2**32
_WARY_PAIRS = 50  # pairs of elements that an apply may meet, per element of the budget
_STEPS_PER_DECISION = 10
_WORK_PER_DECISION = 12  # what a rule's own diagram costs on a vtree that suits it


class Manager(Algebra[SddNode]):
    def __init__(
        self, vtree: Vtree, budget: float, effort: Effort, grows_with_rules: bool = False, wary: bool = False
    ) -> None:
        with _temporary_file() as path:
            path.write_text(vtree_text(vtree))
            self.raw = pysdd.SddManager.from_vtree(pysdd.Vtree.from_file(os.fsencode(path)))
        self.vtree = vtree
        self.false, self.true = self.raw.false(), self.raw.true()
        self._budget, self._effort, self._wary = budget, effort, wary
        self._per_decision = _WORK_PER_DECISION if grows_with_rules else 0

    @property
    def work(self) -> int:
        """The elements made so far, live or dead: nothing is collected during a compilation."""
        return self.raw.size()

    def check_diagram(self, size: int) -> None:
        self._effort.diagram_grew(size)

    def literal(self, literal: int) -> SddNode:
        return self.raw.literal(signed_literal(literal))

    def negate(self, node: SddNode) -> SddNode:
        return ~node

    def conjoin(self, a: SddNode, b: SddNode) -> SddNode:
        if self.raw.size() > self._budget:
            raise OverBudgetError
        return a & b

    def conjoin_parts(self, a: SddNode, b: SddNode) -> SddNode:
        """One apply cannot be stopped. Where nothing else bounds it, the product of the sizes has to."""
        if self._wary and self.raw.live_size() ** 2 > 4 * _WARY_PAIRS * self._budget:  # noqa: SIM102
            if a.size() * b.size() > _WARY_PAIRS * self._budget:
                raise OverBudgetError
        return self.conjoin(a, b)

    def choose(self, test: SddNode, if_false: SddNode, if_true: SddNode) -> SddNode:
        self._budget += self._per_decision
        self._effort.spend(_STEPS_PER_DECISION)
        taken = self.conjoin(test, if_true)
        if if_false is self.false:
            return taken
        return taken | (if_false if if_true is self.true else ~test & if_false)

    def minimise(self) -> None:
        """One round of vtree search. A time limit of 0 is none, so the result is the same on any machine."""
        for stage in ("search", "fragment", "operation", "apply"):
            getattr(self.raw, f"set_vtree_{stage}_time_limit")(0)
        self.raw.set_vtree_search_convergence_threshold(100.0)
        self.raw.minimize_limited()
        self.vtree = parse_vtree(text_of(self.raw.vtree()), "PySDD's output")


def text_of(node_or_vtree: Any) -> str:
    with _temporary_file() as path:
        path.touch()  # PySDD crashes on a file that it cannot create
        node_or_vtree.save(os.fsencode(path))
        text = path.read_text()
        if not _is_whole(text):  # PySDD ignores a write that fails
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))
        return text


def _is_whole(text: str) -> bool:
    """Whether as many lines follow the header, `sdd N` or `vtree N`, as it counts."""
    header = re.search(r"^(?:sdd|vtree) (\d+)\n", text, re.MULTILINE)
    return header is not None and text.count("\n", header.end()) == int(header[1])


@contextmanager
def _temporary_file() -> Iterator[Path]:
    """PySDD reads and writes only named files."""
    try:
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder, "exchange")
    except OSError as error:
        raise InputError(
            f"cannot write a temporary file: {error.strerror}; set TMPDIR to a folder with room"
        ) from error


def on_deep_stack[T](variables: int, job: Callable[[], T]) -> T:
    """Run a job on a stack that holds PySDD's recursion over the deepest vtree of that many variables."""
    size = min(2**26 + _STACK_PER_LEVEL * variables, _LARGEST_STACK)
    with ThreadPoolExecutor(1) as pool:
        try:
            usual = threading.stack_size(size)  # Windows refuses 256 MiB and more
            try:
                running = pool.submit(job)  # a limit on address space refuses the thread
            finally:
                threading.stack_size(usual)
        except (ValueError, RuntimeError) as error:
            raise NoStackError(
                f"PySDD needs a stack of {size / 2**20:,.0f} MiB, which the system refuses"
            ) from error
        return running.result()
