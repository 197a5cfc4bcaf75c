"""Searching rows on other threads, so that the caller's own is free to hear Ctrl-C and stop them."""

from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait

from ortools.sat.python.cp_model import CpModel, CpSolver, CpSolverStatus

from semc.engine.cpu import threads
from semc.forks import no_fork

_SECONDS_BETWEEN_LOOKS = 0.05


def _result_of[T](future: Future[T]) -> T:
    """A wait without end would miss Ctrl-C once Polars has set its handler, which resumes such waits."""
    while not future.done():
        wait([future], _SECONDS_BETWEEN_LOOKS)
    return future.result()


class Workers:
    """For one batch."""

    def __init__(self) -> None:
        self._running: set[CpSolver] = set()
        self._is_stopped = False

    def map[T](self, search: Callable[[int], T], rows: Iterable[int]) -> list[T]:
        """The first row that raises ends the others."""

        def between_forks(row: int) -> T:
            with no_fork():
                return search(row)

        with ThreadPoolExecutor(threads.count, "semc") as pool:
            futures = []
            try:
                for row in rows:
                    futures.append(pool.submit(between_forks, row))
                return list(map(_result_of, futures))
            finally:
                self._is_stopped = True
                begun = {future for future in futures if not future.cancel() and not future.done()}
                while begun:  # a solver that is only about to start misses the call
                    for solver in self._running.copy():
                        solver.stop_search()
                    begun = wait(begun, _SECONDS_BETWEEN_LOOKS).not_done

    def solve(self, solver: CpSolver, model: CpModel) -> CpSolverStatus:
        if self._is_stopped:
            raise CancelledError
        solver.parameters.catch_sigint_signal = False  # or it would replace Python's handler
        self._running.add(solver)
        try:
            return solver.solve(model)
        finally:
            self._running.discard(solver)
