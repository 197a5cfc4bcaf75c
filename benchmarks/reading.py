"""Reading constraint files of many rules, and the first read of a small one."""

import statistics
import sys
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from random import Random

from benchmarks.measure import Setting, Table, milliseconds, timed_process
from semc.api import theory_from

ROOT = Path(__file__).parent.parent
_RULES = 20_000  # and as many variables
_FIRST_READ = """
import sys, time
from semc.api import theory_from
started = time.perf_counter()
theory_from(sys.argv[1])
print(1000 * (time.perf_counter() - started))
"""


def run(setting: Setting) -> list[Table]:
    table, path = Table("reading", ["Rules", "MiB", "Milliseconds"]), setting.folder / "rules.yaml"
    for kind, text in _files(Random(setting.seed)).items():
        path.write_text(text)
        table.add(kind, path.stat().st_size / 2**20, milliseconds(partial(theory_from, path)))
    first_read = [sys.executable, "-c", _FIRST_READ, str(ROOT / "constraints" / "ranking.yaml")]
    times = [float(timed_process(first_read).output) for _ in range(5)]
    table.add("one small file in a new process, with the reader's imports", None, statistics.median(times))
    return [table]


def _files(random: Random) -> dict[str, str]:
    serials = count()

    def name() -> str:
        return f"class_{random.randrange(_RULES)}"

    def literal() -> str:
        return random.choice(["", "not "]) + name()

    def several(part: Callable[[], str], separator: str) -> str:
        return separator.join(part() for _ in range(random.randint(2, 5)))

    def nested(depth: int) -> str:
        if not depth or random.random() < 0.2:
            return literal()
        return f"({nested(depth - 1)} {random.choice(['and', 'or', 'xor', '->'])} {nested(depth - 1)})"

    def soft() -> str:
        return f"soft_{next(serials)}: {{rule: '{name()} -> {literal()}', cost: {random.random():.3f}}}"

    def as_mined(child: int) -> str:
        parent = random.randrange(_RULES)
        rule = f'"GO:{child}" -> "GO:{parent}"'
        return f"  - 'GO:{child} implies GO:{parent}': '{rule}'  # support {random.randrange(1000)}\n"

    def file_of(rule: Callable[[], str]) -> str:
        variables = "".join(f"  - class_{number}\n" for number in range(_RULES))
        return f"variables:\n{variables}constraints:\n" + "".join(f"  - {rule()}\n" for _ in range(_RULES))

    kinds: dict[str, Callable[[], str]] = {
        "implications": lambda: f"{name()} -> {literal()}",
        "clauses of 2 to 5": lambda: several(literal, " or "),
        "`exactly_one` of 2 to 5": lambda: f"exactly_one({several(name, ', ')})",
        "comparisons of sums": lambda: f"{name()} + {random.randint(2, 9)}*{name()} + {name()} <= 2",
        "soft implications": soft,
    }
    quoted = "".join(f"  - 'GO:{number}'\n" for number in range(_RULES))
    return {
        **{kind: file_of(rule) for kind, rule in kinds.items()},
        "those five, mixed": file_of(lambda: random.choice(list(kinds.values()))()),
        "named implications between quoted names, as `semc mine` writes them": (
            f"variables:\n{quoted}constraints:\n{''.join(map(as_mined, range(_RULES)))}"
        ),
        "random formulas of depth 3, most with a shape of their own": file_of(lambda: nested(3)),
    }
