"""The click commands: the only code that prints or exits.

Each module imports what it needs inside its command, so that `semc --help` stays quick.
"""

from semc.cli.main import main

__all__ = ["main"]
