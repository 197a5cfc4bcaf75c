"""What a file or a generator hands over."""

from typing import Any, NamedTuple

from semc.formats.tables.examples import Examples


class DataSet(NamedTuple):
    """Examples before they are split."""

    examples: Examples
    constraint: Any = None  # what the data is known to obey: anything that `semc.compile` takes
    evidence: tuple[str, ...] = ()  # variables that the task itself gives
    validation: Examples | None = None
    test: Examples | None = None
