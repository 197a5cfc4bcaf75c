"""Writing tables into the docs, and drawing the chart."""

import re
from pathlib import Path

from benchmarks.measure import Table


def write(table: Table, page: Path) -> None:
    """Replace what stands between `<!-- name -->` and `<!-- end -->`."""
    marked = re.compile(rf"(<!-- {table.name} -->\n).*?(<!-- end -->)", re.DOTALL)
    page.write_text(marked.sub(lambda match: f"{match[1]}{table.markdown()}\n{match[2]}", page.read_text()))
    if table.name == "klay":
        _chart(table, page.with_name("speed.png"))


def _chart(table: Table, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((7.5, 5), layout="constrained")
    axes, names = figure.subplots(), [f"{row[0]}, batch {row[1]:,}" for row in table.rows]
    for interface, marker in (("NumPy", "o"), ("torch", "s"), ("JAX", "^")):
        axes.plot(table.column(f"{interface} ratio"), names, marker, label=interface)
    axes.set(
        xscale="log", xlabel="times faster than KLay's fastest mode", title="Loss and gradient on the CPU"
    )
    axes.set_xticks([1, 10, 50, 100, 500], ["1", "10", "50", "100", "500"])
    axes.invert_yaxis()
    axes.grid(alpha=0.3)
    axes.legend(loc="lower left")
    figure.savefig(path, dpi=110)
