"""Finding a state that one constraint allows and another does not, or proving that there is none."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from semc.circuit.circuit import Circuit
from semc.circuit.queries import implies_clauses, model_breaking
from semc.logic.theory import Clauses, Theory
from semc.proof.encoding import FALSE, TRUE, Encoding

State = dict[str, int]
Symbols = dict[str, int]


def only_in_theory(theory: Theory, other: Theory, names: Sequence[str]) -> State | None:
    return _outside(other, names, lambda encoding, symbols: _require(encoding, theory, symbols))


def only_in_source(
    theory: Theory, circuit: Circuit, columns: Sequence[str], names: Sequence[str]
) -> State | None:
    """A model of the theory that the circuit, whose variables are `columns`, rejects."""
    encoding = Encoding()
    symbols = encoding.named(names)
    _require(encoding, theory, symbols)
    encoding.circuit(circuit, [symbols[name] for name in columns], holds=False)
    return encoding.model(symbols)


def only_in_circuit(
    circuit: Circuit, decomposable: bool, columns: Sequence[str], theory: Theory, names: Sequence[str]
) -> State | None:
    """A model of the circuit that the theory rejects. A decomposable circuit answers for clauses itself."""
    if decomposable and not theory.signature.hidden and set(theory.signature.outputs) <= set(columns):
        place = {name: column for column, name in enumerate(columns, 1)}
        renamed = [0, *(place[name] for name in theory.signature.outputs)]
        clauses = Clauses.of(
            [[renamed[x] if x > 0 else -renamed[-x] for x in clause] for clause in theory.clauses]
        )
        for index in (~implies_clauses(circuit, clauses)).nonzero()[0][:1]:
            return dict(zip(columns, map(int, model_breaking(circuit, clauses[index])), strict=True))
        if not theory.rules:
            return None
        theory = replace(theory, clauses=Clauses.of())
    return _outside(
        theory,
        names,
        lambda encoding, symbols: encoding.circuit(circuit, [symbols[n] for n in columns], holds=True),
    )


def _require(encoding: Encoding, theory: Theory, symbols: Symbols) -> Symbols:
    """Returns the symbols of the hidden variables."""
    hidden = encoding.named(theory.signature.hidden)
    encoding.require(encoding.clauses(theory, symbols | hidden))
    return hidden


def _outside(
    theory: Theory, names: Sequence[str], restrict: Callable[[Encoding, Symbols], object]
) -> State | None:
    """A state within a restriction that no values of the hidden variables make a model of the theory.

    Each candidate that some hidden values rescue rules out every state that those values rescue.
    """
    search, rescue = Encoding(), Encoding()
    symbols, rescue_symbols = search.named(names), rescue.named(names)
    restrict(search, symbols)
    hidden = _require(rescue, theory, rescue_symbols) if theory.signature.hidden else {}
    values: State | None = dict.fromkeys(hidden, 0)
    while values is not None:
        constants = {name: TRUE if value else FALSE for name, value in values.items()}
        search.require([[-search.any(clause) for clause in search.clauses(theory, symbols | constants)]])
        state = search.model(symbols)
        if state is None or not hidden:
            break
        values = rescue.model(
            hidden, [symbol if state[name] else -symbol for name, symbol in rescue_symbols.items()]
        )
    return state
