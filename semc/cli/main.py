"""The `semc` command, and what every subcommand does with an error."""

import os
import sys
from contextlib import suppress
from typing import Any, NoReturn

import click

from semc.cli import apply, audit, compile, export, info, mine, proofs, queries, train
from semc.cli.output import print_json, printing_notes
from semc.errors import InputError, LimitError, SemcError
from semc.version import VERSION

_INTERRUPTED, _PIPE_CLOSED = 130, 141  # as a shell reports SIGINT and SIGPIPE


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def main(self, *args: Any, **options: Any) -> Any:
        try:
            return super().main(*args, **options)
        except OSError as error:  # from --help or --version, which run before any command
            _fail(_explained(error), wants_json=False)

    def invoke(self, ctx: click.Context) -> Any:
        wants_json = "--json" in ctx.args
        try:
            with printing_notes():
                try:
                    return super().invoke(ctx)
                finally:
                    if sys.stdout:
                        sys.stdout.flush()  # at exit, a failure would get no proper status
        except SemcError as error:
            _fail(error, wants_json)
        except click.UsageError as error:
            if wants_json:
                print_json({"error": error.format_message()})
            raise
        except MemoryError:
            _fail(LimitError("out of memory"), wants_json)
        except BrokenPipeError:
            _settle_output()
            sys.exit(_PIPE_CLOSED)
        except OSError as error:
            _fail(_explained(error), wants_json)
        except KeyboardInterrupt:
            click.echo("interrupted", err=True)
            sys.exit(_INTERRUPTED)


def _explained(error: OSError) -> InputError:
    return InputError(f"{error.filename or 'cannot write the output'}: {error.strerror or error}")


def _fail(error: SemcError, wants_json: bool) -> NoReturn:
    with suppress(OSError):  # the fault may be in these very streams
        click.echo(f"error: {error}", err=True)
        if wants_json:
            print_json({"error": str(error)})
    _settle_output()
    sys.exit(error.exit_status)


def _settle_output() -> None:
    """Drop what cannot be written. Python would try again at exit, and change the status."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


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
for _module in (audit, mine, train, apply):
    main.add_command(_module.command)
