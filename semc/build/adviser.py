"""Telling the user of a long or failed compile which rules are hard, and that it can be split."""

import logging
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from semc.build.worker import Budget, Progress, run_in_child
from semc.errors import SemcError
from semc.options import Options

LONG_SECONDS = 30.0
_SECONDS_TO_LOOK = 5.0
_SUGGESTION = "--split (split=True) compiles it in parts, with an approximate loss and valid predictions"


class Adviser:
    def __init__(
        self, given: Any, name: str, options: Options, budget: Budget, progress: Progress | None
    ) -> None:
        self._given, self._name, self._options, self._progress = given, name, options, progress
        self._budget = Budget(_SECONDS_TO_LOOK, budget.memory)
        self._started, self._has_compiled, self._is_closed = time.monotonic(), False, False
        self._looking: threading.Thread | None = None
        self._advice = ""

    def watch(self, stage: str, detail: Any) -> None:
        self._has_compiled |= stage == "ordering"  # the first stage of a compiler
        if self._has_compiled and not self._looking and time.monotonic() - self._started > LONG_SECONDS:
            self._looking = threading.Thread(target=self._tell, daemon=True)  # the compile stays watched
            self._looking.start()
        if self._progress:
            self._progress(stage, detail)

    def at_limit(self) -> str:
        """What to add to the error. Nothing, unless it was compiling that grew too large."""
        self.close()
        if self._looking:
            self._looking.join()
        return f"\n{self._advice or self._look()}" if self._has_compiled else ""

    def close(self) -> None:
        self._is_closed = True

    def _tell(self) -> None:
        self._advice = self._look()
        if not self._is_closed:
            text = "%s: still compiling after %.0f s. %s"
            logging.getLogger("semc").warning(text, self._name, LONG_SECONDS, self._advice)

    def _look(self) -> str:
        rules = ""
        if not isinstance(self._given, Path) or self._given.is_file():  # a pipe can be read only once
            with suppress(SemcError):
                arguments = self._given, self._options
                rules = run_in_child(
                    "semc.build.hard_rules", "hard_rules", arguments, self._name, self._budget
                )
        return f"The hard rules are {rules}. {_SUGGESTION}." if rules else f"{_SUGGESTION}."
