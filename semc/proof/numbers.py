"""Counts and sums as gates."""

from collections import defaultdict, deque
from collections.abc import Sequence

from semc.logic.formula import Bounds
from semc.logic.structured import Arithmetic
from semc.proof.solver import FALSE, TRUE, Solver

Terms = list[tuple[int, int]]  # a positive weight, and the symbol that counts it
Word = list[int]  # a natural number's binary digits, lowest first

_MOST_COUNTER_CELLS = 500_000


def count_within(solver: Solver, bounds: Bounds, args: Sequence[int]) -> int:
    terms = [(abs(w), arg if w > 0 else -arg) for w, arg in zip(bounds.weights, args, strict=True) if w]
    shift, total = -sum(w for w in bounds.weights if w < 0), sum(w for w, _ in terms)
    low, past = bounds.low + shift, bounds.high + shift + 1
    largest = max([0, *(bound for bound in (low, past) if bound <= total)])
    if len(terms) * largest > _MOST_COUNTER_CELLS:
        word = _binary_sum(solver, terms)
        return solver.all([_reaches(solver, word, low), -_reaches(solver, word, past)])
    cells = counter(solver, terms, largest)

    def reaches(bound: int) -> int:
        return FALSE if bound > total else cells[max(0, bound)]

    return solver.all([reaches(low), -reaches(past)])


def counter(solver: Solver, terms: Terms, largest: int) -> list[int]:
    """Entry s says that the sum is at least s."""
    cells = [TRUE] + [FALSE] * largest
    for weight, symbol in terms:
        cells[1:] = [
            solver.any([cells[s], solver.all([symbol, cells[max(0, s - weight)]])])
            for s in range(1, len(cells))
        ]
    return cells


def total_within(solver: Solver, formula: Arithmetic, args: Sequence[int]) -> int:
    """Digit by digit in the formula's own base, so that the gates are linear in the digits."""
    base, modulus, span = formula.base, formula.modulus, formula.high - formula.low
    blocks = list(zip(formula.addends, formula.blocks(args), strict=True))
    if span < 0:
        return FALSE
    if modulus and not _is_power(modulus, base):
        remainder = _constant(-formula.low % modulus)
        for addend, block in blocks:
            scale = pow(base, addend.place, modulus)
            word = _chosen(solver, [value * scale % modulus for value in addend.values], block, 0)
            _, remainder = _subtract_if_fits(solver, _add(solver, [remainder, word]), modulus)
        return -_reaches(solver, remainder, span + 1)

    # Each addend is raised until it cannot be negative, and the bounds with it.
    columns: dict[int, list[Word]] = defaultdict(list)
    low = formula.low
    for addend, block in blocks:
        lift = -min([0, *addend.values])
        columns[addend.place].append(_chosen(solver, [value + lift for value in addend.values], block, lift))
        low += lift * base**addend.place
    if not modulus:
        digits = _carried(solver, columns, base, max(columns, default=0))
        return _between(solver, digits, base, low, low + span)
    places = len(_digits_of(modulus - 1, base))
    for place, digit in enumerate(_digits_of(-low % modulus, base)):
        columns[place].append(_constant(digit))
    return _between(solver, [*_carried(solver, columns, base, places)[:-1], []], base, 0, span)


def _is_power(number: int, base: int) -> bool:
    return base > 1 and number == base ** len(_digits_of(number - 1, base))


def _digits_of(number: int, base: int) -> list[int]:
    digits = []
    while number:
        number, digit = divmod(number, base)
        digits.append(digit)
    return digits


def _carried(solver: Solver, columns: dict[int, list[Word]], base: int, places: int) -> list[Word]:
    """The digits of the columns' total in that many places, and then the next column with its carry."""
    digits: list[Word] = []
    carry: Word = []
    for place in range(places):
        carry, digit = _divide(solver, _add(solver, [carry, *columns[place]]), base)
        digits.append(digit)
    return [*digits, _add(solver, [carry, *columns[places]])]


def _between(solver: Solver, digits: list[Word], base: int, low: int, high: int) -> int:
    """For a number's digits, lowest first, of which the last may be of any size."""

    def paired(bound: int) -> list[tuple[Word, int]]:
        pairs = []
        for word in digits[:-1]:
            bound, digit = divmod(bound, base)
            pairs.append((word, digit))
        return [*pairs, (digits[-1], bound)]

    def reaches(bound: int) -> int:
        enough = TRUE
        for word, digit in paired(bound):
            tie = solver.all([_reaches(solver, word, digit), enough])
            enough = solver.any([_reaches(solver, word, digit + 1), tie])
        return enough

    if low == high:
        return solver.all([_equals(solver, word, digit) for word, digit in paired(low)])
    return solver.all([reaches(low), -reaches(high + 1)])


def _constant(number: int) -> Word:
    return [TRUE if number >> place & 1 else FALSE for place in range(number.bit_length())]


def _chosen(solver: Solver, values: Sequence[int], block: Sequence[int], otherwise: int) -> Word:
    """The value of the block's true argument, if it has one."""
    cases = list(zip(values, block, strict=True))
    if otherwise:
        cases.append((otherwise, -solver.any(block)))
    width = max([0, *(value for value, _ in cases)]).bit_length()
    return [solver.any([symbol for value, symbol in cases if value >> place & 1]) for place in range(width)]


def _equals(solver: Solver, word: Word, number: int) -> int:
    if not 0 <= number < 2 ** len(word):
        return FALSE
    return solver.all([bit if number >> place & 1 else -bit for place, bit in enumerate(word)])


def _reaches(solver: Solver, word: Word, bound: int) -> int:
    if not 0 < bound < 2 ** len(word):
        return FALSE if bound > 0 else TRUE
    enough = TRUE
    for place, bit in enumerate(word):
        enough = solver.all([bit, enough]) if bound >> place & 1 else solver.any([bit, enough])
    return enough


def _add(solver: Solver, words: list[Word]) -> Word:
    return _binary_sum(solver, [(1 << place, bit) for word in words for place, bit in enumerate(word)])


def _binary_sum(solver: Solver, terms: Terms) -> Word:
    terms = [(weight, symbol) for weight, symbol in terms if symbol != FALSE]
    word: Word = []
    carries: list[int] = []
    for place in range(sum(weight for weight, _ in terms).bit_length()):
        column = deque([*(symbol for weight, symbol in terms if weight >> place & 1), *carries])
        carries = []
        while len(column) > 1:
            a, b = column.popleft(), column.popleft()
            c = column.popleft() if column else FALSE
            one_of_two = solver.differ(a, b)
            column.appendleft(solver.differ(one_of_two, c))
            carries.append(solver.any([solver.all([a, b]), solver.all([c, one_of_two])]))
        word.append(column[0] if column else FALSE)
    return word


def _divide(solver: Solver, word: Word, divisor: int) -> tuple[Word, Word]:
    """The quotient and the remainder, by long division."""
    quotient: Word = []
    remainder: Word = []
    for bit in reversed(word):
        fits, remainder = _subtract_if_fits(solver, [bit, *remainder], divisor)
        quotient.insert(0, fits)
    return quotient, remainder


def _subtract_if_fits(solver: Solver, word: Word, divisor: int) -> tuple[int, Word]:
    """For a number below twice the divisor: whether it reaches the divisor, and its remainder."""
    fits, width = _reaches(solver, word, divisor), (divisor - 1).bit_length()
    if fits == FALSE:
        return fits, word[:width]
    less = _add(solver, [word[:width], _constant(2**width - divisor)]) + [FALSE] * width
    return fits, [solver.choose(fits, less[place], word[place]) for place in range(width)]
