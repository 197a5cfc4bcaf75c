"""Compile a logical constraint once, then compute exact losses, gradients and predictions from it.

>>> import semc
>>> logic, ml, nesy = semc.variables("logic ml nesy")
>>> alpha = semc.compile(semc.exactly_one(logic, ml, nesy))
>>> round(float(alpha.loss(probs=[0.2, 0.5, 0.9])), 6)
0.891598
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from semc.forks import no_fork
from semc.version import VERSION as __version__  # noqa: F401

if TYPE_CHECKING:
    from semc.api import compile as compile
    from semc.api import load as load
    from semc.auditing.api import audit as audit
    from semc.constraint import Constraint as Constraint
    from semc.engine.cpu.threads import set_num_threads as set_num_threads
    from semc.errors import CheckError as CheckError
    from semc.errors import InputError as InputError
    from semc.errors import LimitError as LimitError
    from semc.errors import SemcError as SemcError
    from semc.errors import UnsatisfiableError as UnsatisfiableError
    from semc.formats.hierarchies.read import hierarchy as hierarchy
    from semc.logic.builders import all as all
    from semc.logic.builders import any as any
    from semc.logic.builders import at_least as at_least
    from semc.logic.builders import at_most as at_most
    from semc.logic.builders import at_most_one as at_most_one
    from semc.logic.builders import exactly as exactly
    from semc.logic.builders import exactly_one as exactly_one
    from semc.logic.builders import iff as iff
    from semc.logic.builders import implies as implies
    from semc.logic.builders import permutation as permutation
    from semc.logic.declarations import array as array
    from semc.logic.declarations import categorical as categorical
    from semc.logic.declarations import integer as integer
    from semc.logic.declarations import sequence as sequence
    from semc.logic.declarations import variables as variables
    from semc.logic.formula import FALSE as FALSE
    from semc.logic.formula import TRUE as TRUE
    from semc.logic.formula import Formula as Formula
    from semc.logic.graph_builders import connected as connected
    from semc.logic.graph_builders import directed_path as directed_path
    from semc.logic.graph_builders import graph as graph
    from semc.logic.graph_builders import matching as matching
    from semc.logic.graph_builders import node_path as node_path
    from semc.logic.graph_builders import path as path
    from semc.logic.graph_builders import spanning_tree as spanning_tree
    from semc.logic.graphs import grid as grid
    from semc.logic.scores import first as first
    from semc.logic.scores import last as last
    from semc.logic.scores import score as score
    from semc.logic.scores import soft as soft
    from semc.logic.scores import transitions as transitions
    from semc.logic.sequences import bio as bio
    from semc.logic.sequences import length as length
    from semc.logic.sequences import present as present
    from semc.logic.sequences import regular as regular
    from semc.logic.values import all_different as all_different
    from semc.logic.values import number as number
    from semc.logic.values import table as table
    from semc.logic.values import total as total
    from semc.mining.api import mine as mine
    from semc.tagging import crf as crf

# Names load on first use, so that the command line starts without NumPy.
_NAMES = {
    "api": "compile load",
    "tagging": "crf",
    "auditing.api": "audit",
    "mining.api": "mine",
    "constraint": "Constraint",
    "engine.cpu.threads": "set_num_threads",
    "errors": "CheckError InputError LimitError SemcError UnsatisfiableError",
    "formats.hierarchies.read": "hierarchy",
    "logic.builders": "all any at_least at_most at_most_one exactly exactly_one iff implies permutation",
    "logic.declarations": "array categorical integer sequence variables",
    "logic.scores": "first last score soft transitions",
    "logic.sequences": "bio length present regular",
    "logic.values": "all_different number table total",
    "logic.formula": "FALSE TRUE Formula",
    "logic.graph_builders": "connected directed_path graph matching node_path path spanning_tree",
    "logic.graphs": "grid",
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names.split()}


def __getattr__(name: str) -> Any:
    if name == "sklearn":
        with no_fork():
            return import_module("semc.sklearn")
    if name not in _MODULES:
        raise AttributeError(f"module 'semc' has no attribute {name!r}")
    with no_fork():
        globals()[name] = getattr(import_module(f"semc.{_MODULES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*_MODULES, "__version__"]
