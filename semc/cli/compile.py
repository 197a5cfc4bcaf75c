"""`semc compile`."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from semc.artifact import SUFFIX, is_artifact
from semc.artifact.header import ARTIFACT
from semc.caches import cache_home
from semc.cli.guard import DASH, INPUT, OUTPUT, command_files, is_standard_output
from semc.cli.options import PATH, budget_options, reading_options
from semc.cli.output import cell, json_option, note, print_json, sizes_text, status_lines, write_output
from semc.errors import CheckError, InputError, SemcError
from semc.files import is_stream, read_bytes
from semc.formats import names
from semc.options import BACKENDS, PART_EDGES, WHOLE_WORK, Options

if TYPE_CHECKING:
    from semc.build.request import Built

Outcome = dict[str, Any]
Report = Callable[[str], None]

_MAKE_RULES = re.compile(rb"(?:.+: (.+)\n\1:\n)*")  # as `_make_rules` writes them


@click.command("compile", short_help="Compile constraints into certified artifacts.")
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True, type=INPUT)
@click.option("-o", "output", metavar="FILE|DIR", help="Where to write.  [default: artifacts/]")
@click.option(
    "--backend", type=click.Choice(BACKENDS), default="auto", show_default=True, help="Which compiler runs."
)
@budget_options
@click.option("--split", is_flag=True, help="If the whole is too large, compile it in parts: not exact.")
@click.option(
    "--whole-work",
    type=click.FloatRange(0),
    metavar="N",
    help=f"With --split: millions of steps that the whole may take.  [default: {WHOLE_WORK:g}]",
)
@click.option(
    "--part-edges",
    type=click.IntRange(0),
    metavar="N",
    help=f"With --split: the size up to which parts are joined.  [default: {PART_EDGES}]",
)
@click.option("--cache-dir", type=PATH, metavar="DIR", help="Where compiled constraints are kept for reuse.")
@click.option("--no-cache", is_flag=True, help="Neither read nor fill the cache.")
@click.option("--check", is_flag=True, help="Write nothing; exit 1 if an artifact is missing or stale.")
@click.option(
    "-j", "jobs", type=click.IntRange(1), metavar="N", help="Sources at once.  [default: up to 4 cores]"
)
@click.option(
    "--depfile", type=OUTPUT, metavar="FILE", help="Write each artifact's included files as Makefile rules."
)
@click.option("--allow-unsat", is_flag=True, help="Accept a constraint that has no model.")
@reading_options
@json_option
def command(
    sources: tuple[Path, ...],
    output: str | None,
    timeout: float | None,
    max_memory: int | None,
    cache_dir: Path | None,
    no_cache: bool,
    check: bool,
    jobs: int | None,
    depfile: Path | None,
    as_json: bool,
    **chosen: Any,
) -> None:
    """Compile constraint files, or folders of them, into certified artifacts.

    \b
    Examples:
      semc compile alpha.cnf               writes artifacts/alpha.semc
      semc compile constraints -o build/   every source in a folder
      semc compile constraints --check     in CI: are the artifacts up to date?
    """
    from semc.artifact.header import read_header
    from semc.build.request import build_file
    from semc.build.worker import Budget
    from semc.formats.applicable import options_by_file

    if no_cache and cache_dir:
        raise click.UsageError("give only one of --cache-dir and --no-cache")
    budget = Budget(timeout, max_memory)
    cache = None if no_cache else cache_dir or cache_home()
    targets = _targets(sources, output)
    options = options_by_file(targets, Options(**chosen))
    if check and depfile:
        raise click.UsageError("--check writes nothing, so it cannot write --depfile")
    files, written = command_files(), [] if check else list(targets.values())
    files.reads(*targets)
    files.writes(*written)
    printed = [path for path in (*written, depfile) if is_standard_output(path)]
    if len(printed) + as_json > 1:
        raise InputError(
            f"{printed[0]} and {'--json' if as_json else printed[1]} both write to standard output"
        )
    report: Report = (lambda text: None) if as_json else note if printed else click.echo

    with status_lines() as show:

        def build(source: Path) -> Built:
            try:
                return build_file(
                    source,
                    options[source],
                    budget,
                    cache,
                    lambda *at: show(str(source), ": ".join(filter(None, at))),
                )
            finally:
                show(str(source), None)

        def compile_one(source: Path) -> Outcome:
            built = early.pop(source, None) or build(source)
            files.reads(*_includes(source, built))
            write_output(targets[source], built.data)
            shown = ("backend", "reason", "variables", "nodes", "edges", "includes", "exact")
            return {key: getattr(built.header, key) for key in shown} | {
                "sizes": read_header(built.data, str(source)).sizes,
                "cached": built.cached,
                "notes": built.notes,
            }

        # Only building shows what a source includes. Where an output could be such a file, that comes first.
        early: dict[Path, Built] = {}
        if len(targets) > 1 and any(map(_could_be_included, filter(None, (*written, depfile)))):
            for source in targets:
                with suppress(SemcError):  # it is reported in its turn
                    early[source] = build(source)
                files.reads(*(_includes(source, early[source]) if source in early else ()))
        work = (lambda source: _check(source, targets[source], options[source])) if check else compile_one
        outcomes = _each(work, targets, jobs or min(4, os.cpu_count() or 1), report)
    # What a failed source includes is unknown, and might be this very file.
    if depfile and not (any("error" in outcome for outcome in outcomes) and _could_be_included(depfile)):
        write_output(depfile, "".join(map(_make_rules, outcomes)).encode())
    if as_json:
        print_json({"artifacts": outcomes})
    sys.exit(max(outcome.get("exit_status", 0) for outcome in outcomes))


def _targets(sources: tuple[Path, ...], output: str | None) -> dict[Path, Path]:
    """Each source file, and the artifact that it becomes. A folder's layout is kept."""
    if compiled := next((source for source in sources if is_artifact(source) and source.is_file()), None):
        raise InputError(f"{compiled} is an artifact already: name its source")
    folder = Path(output or "artifacts")
    is_one_file = len(sources) == 1 and not sources[0].is_dir()
    if output and (folder == DASH or is_stream(folder)):
        if not is_one_file:
            raise InputError(f"-o {output} takes one artifact, but there are several sources; name a folder")
        return {sources[0]: folder}
    if output and not output.endswith(("/", os.sep)) and not folder.is_dir() and folder.suffix:
        if not is_one_file:
            raise InputError(f"-o {output} names one file, but there are several sources; name a folder")
        if folder.suffix != SUFFIX:
            raise InputError(f"-o {output}: an artifact's name ends in {SUFFIX}; for a folder, end it with /")
        return {sources[0]: folder}
    owners: dict[str, Path] = {}
    targets = {}
    for source in sources:
        files = sorted(filter(names.is_source, source.rglob("*"))) if source.is_dir() else [source]
        if not files:
            raise InputError(f"{source}: the folder holds no constraint file")
        for file in files:
            inner = file.parent.relative_to(source) if source.is_dir() else Path()
            target = folder / inner / (names.stem(file) + SUFFIX)
            owner = owners.setdefault(str(target).casefold(), file)  # some file systems ignore case
            if owner.resolve() != file.resolve():
                raise InputError(
                    f"{owner} and {file} would both become {target}; rename one, or compile each with -o"
                )
            targets[owner] = target
    return targets


def _includes(source: Path, built: Built) -> list[Path]:
    return [source.parent / name for name in built.header.includes]


def _could_be_included(output: Path) -> bool:
    """Whether the output holds something other than an earlier artifact or depfile."""
    if not os.path.isfile(output) or is_stream(output):
        return False
    content = read_bytes(output)
    return not (ARTIFACT.recognises(content) or _MAKE_RULES.fullmatch(content))


def _each(
    work: Callable[[Path], Outcome], targets: dict[Path, Path], jobs: int, report: Report
) -> list[Outcome]:
    """One failure does not stop the rest. Outcomes are shown in order, each as soon as it can be."""
    from concurrent.futures import ThreadPoolExecutor

    from semc.build.worker import stop_workers

    def attempt(source: Path) -> Outcome:
        paths = {"source": str(source), "artifact": str(targets[source])}
        try:
            return paths | work(source)
        except SemcError as error:
            return paths | {"error": str(error), "exit_status": error.exit_status}

    outcomes = []
    pool = ThreadPoolExecutor(jobs)
    try:
        for outcome in pool.map(attempt, targets):
            outcomes.append(outcome)
            _show(outcome, report)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        if len(outcomes) < len(targets):
            stop_workers()
    return outcomes


def _show(outcome: Outcome, report: Report) -> None:
    for text in outcome.get("notes", ()):
        note(f"note: {text}")
    if "error" in outcome:
        note(f"error: {outcome['error']}")
    else:
        report(cell(f"{outcome['artifact']}: {_summary(outcome) if 'edges' in outcome else 'up to date'}"))


def _summary(outcome: Outcome) -> str:
    parts = [
        f"{sizes_text(outcome['variables'], outcome['sizes'])}, {outcome['edges']:,} edges, certified",
        f"{outcome['backend']} ({outcome['reason']})",
    ]
    if not outcome["exact"]:
        parts.append("not exact")
    if outcome["cached"]:
        parts.append("from the cache")
    return "; ".join(parts)


def _check(source: Path, target: Path, options: Options) -> Outcome:
    from semc.artifact.cache import staleness
    from semc.artifact.header import read_header

    read_bytes(source)  # a missing source is bad input, where a missing artifact is only stale
    try:
        cause = staleness(read_header(read_bytes(target), str(target)), source, options)
    except InputError as error:
        raise CheckError(str(error)) from None
    if cause:
        raise CheckError(f"{target} is stale: {cause}")
    return {}


def _make_rules(outcome: Outcome) -> str:
    """An empty rule for each included file keeps make going once that file is removed."""

    def escaped(path: object) -> str:
        return str(path).replace("$", "$$").replace("#", r"\#").replace(" ", r"\ ").replace(":", r"\:")

    included = [escaped(Path(outcome["source"]).parent / name) for name in outcome.get("includes", ())]
    return "".join(f"{escaped(outcome['artifact'])}: {path}\n{path}:\n" for path in included)
