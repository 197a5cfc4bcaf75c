"""The `semc` command, and what every subcommand does with an error."""

import sys
from typing import Any

import click

from semc.cli import apply, audit, compile, export, info, proofs, queries, train
from semc.cli.output import print_json
from semc.errors import LimitError, SemcError
from semc.version import VERSION

_INTERRUPTED = 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        wants_json = "--json" in ctx.args
        try:
            try:
                return super().invoke(ctx)
            except MemoryError:
                raise LimitError("out of memory") from None
        except SemcError as error:
            click.echo(f"error: {error}", err=True)
            if wants_json:
                print_json({"error": str(error)})
            sys.exit(error.exit_status)
        except KeyboardInterrupt:
            click.echo("interrupted", err=True)
            sys.exit(_INTERRUPTED)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(VERSION, prog_name="semc")
def main() -> None:
    """Compile a logical constraint once, then compute exact losses, gradients and predictions from it.

    \b
    Example:
      semc compile constraints/alpha.cnf
      semc grad artifacts/alpha.semc -p 0.2,0.5,0.9

    Exit status: 0 done, 1 a check said no, 2 bad usage or input, 3 a limit was reached.
    """


for _command in (compile.command, info.command, *proofs.COMMANDS, *queries.COMMANDS, export.command):
    main.add_command(_command)
for _module in (audit, train, apply):
    main.add_command(_module.command)
