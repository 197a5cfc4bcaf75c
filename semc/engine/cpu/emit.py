"""Writing LLVM IR with Python's operators."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir

I8, I32, I64, F32, F64 = ir.IntType(8), ir.IntType(32), ir.IntType(64), ir.FloatType(), ir.DoubleType()
POINTER = ir.PointerType()
Type = Any


def element_of(kind: Type) -> Type:
    return kind.element if isinstance(kind, ir.VectorType) else kind


def size_of(kind: Type) -> int:
    if isinstance(kind, ir.VectorType):
        return kind.count * size_of(kind.element)
    return -(-kind.width // 8) if isinstance(kind, ir.IntType) else 4 if kind == F32 else 8


def _arithmetic(
    on_floats: str, on_integers: str, swapped: bool = False
) -> Callable[[Value, Value | float], Value]:
    def operator(self: Value, other: Value | float) -> Value:
        a, b = (self.like(other), self) if swapped else (self, self.like(other))
        return self.wrap(getattr(self.builder, on_floats if self.is_float else on_integers)(a.ir, b.ir))

    return operator


def _comparison(symbol: str) -> Callable[[Value, Value | float], Value]:
    def operator(self: Value, other: Value | float) -> Value:
        compare = self.builder.fcmp_ordered if self.is_float else self.builder.icmp_signed
        return self.wrap(compare(symbol, self.ir, self.like(other).ir))

    return operator


class Value:
    """A scalar or vector in the function being written. Any comparison with NaN is false."""

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder, self.ir, self.type = builder, value, value.type
        self.is_float = element_of(value.type) in (F32, F64)

    __add__ = __radd__ = _arithmetic("fadd", "add")
    __mul__ = __rmul__ = _arithmetic("fmul", "mul")
    __sub__, __rsub__ = _arithmetic("fsub", "sub"), _arithmetic("fsub", "sub", swapped=True)
    __truediv__, __rtruediv__ = _arithmetic("fdiv", ""), _arithmetic("fdiv", "", swapped=True)
    __floordiv__ = _arithmetic("", "udiv")
    __and__, __or__, __xor__ = _arithmetic("", "and_"), _arithmetic("", "or_"), _arithmetic("", "xor")
    __lshift__, __rshift__ = _arithmetic("", "shl"), _arithmetic("", "lshr")
    __lt__, __le__, __gt__, __ge__, equals = map(_comparison, ("<", "<=", ">", ">=", "=="))

    def __neg__(self) -> Value:
        return self.wrap(self.builder.fneg(self.ir))

    def __invert__(self) -> Value:
        return self ^ -1

    def __abs__(self) -> Value:
        return self.intrinsic("fabs")

    def wrap(self, value: ir.Value) -> Value:
        return Value(self.builder, value)

    def like(self, other: Value | float) -> Value:
        """A Python number as a constant of this type, or a scalar repeated in every lane."""
        if not isinstance(other, Value):
            scalar = ir.Constant(element_of(self.type), other)
            is_vector = isinstance(self.type, ir.VectorType)
            return self.wrap(ir.Constant(self.type, [scalar] * self.type.count) if is_vector else scalar)
        if other.type == self.type:
            return other
        first = self.wrap(self.builder.insert_element(ir.Constant(self.type, None), other.ir, I32(0)))
        return first.shuffle(first, [0] * self.type.count)

    def intrinsic(self, name: str, *others: Value | float) -> Value:
        suffix = f"f{8 * size_of(element_of(self.type))}"
        name = (
            f"llvm.{name}.v{self.type.count}{suffix}"
            if isinstance(self.type, ir.VectorType)
            else f"llvm.{name}.{suffix}"
        )
        arguments = [self.ir, *(self.like(other).ir for other in others)]
        return self.wrap(call(self.builder, name, self.type, arguments))

    def times_plus(self, factor: Value | float, addend: Value | float) -> Value:
        return self.intrinsic("fmuladd", factor, addend)

    def fused(self, factor: Value | float, addend: Value | float) -> Value:
        """As `times_plus`, but always rounded once, which is slow on a processor that cannot do so."""
        return self.intrinsic("fma", factor, addend)

    def any(self) -> Value:
        """Whether a condition holds in some lane."""
        return ~self.bits().equals(0)

    def bits(self) -> Value:
        """A condition as an int64, with a bit for each lane."""
        return self.reinterpret(ir.IntType(self.type.count)).to(I64)

    def lanes_of(self, vector: Value) -> Value:
        """The inverse of `bits`, for a vector with as many lanes."""
        lanes = vector.type.count
        return self.to(ir.IntType(lanes)).reinterpret(ir.VectorType(ir.IntType(1), lanes))

    def lowest_bit(self) -> Value:
        """Its place, in an int64 that is not 0."""
        return self.wrap(call(self.builder, "llvm.cttz.i64", I64, [self.ir, ir.IntType(1)(1)]))

    def lane(self, index: Value) -> Value:
        return self.wrap(self.builder.extract_element(self.ir, index.ir))

    def where(self, condition: Value, otherwise: Value | float) -> Value:
        return self.wrap(self.builder.select(condition.ir, self.ir, self.like(otherwise).ir))

    def at_least(self, bound: Value | float) -> Value:
        """NaN becomes the bound."""
        return self.where(self > bound, bound)

    def at_most(self, bound: Value | float) -> Value:
        return self.where(self < bound, bound)

    def shuffle(self, other: Value, lanes: Sequence[int]) -> Value:
        mask = ir.Constant(ir.VectorType(I32, len(lanes)), list(lanes))
        return self.wrap(self.builder.shuffle_vector(self.ir, other.ir, mask))

    def reinterpret(self, kind: Type) -> Value:
        return self.wrap(self.builder.bitcast(self.ir, kind))

    def to(self, element: Type) -> Value:
        """Convert each lane. Integers are unsigned."""
        kind = ir.VectorType(element, self.type.count) if isinstance(self.type, ir.VectorType) else element
        if kind == self.type:
            return self
        if self.is_float:
            convert = self.builder.fpext if element == F64 else self.builder.fptrunc
        elif element in (F32, F64):
            convert = self.builder.uitofp
        else:
            convert = self.builder.zext if element.width > element_of(self.type).width else self.builder.trunc
        return self.wrap(convert(self.ir, kind))


class Array:
    """Typed memory: indexing loads, and assignment stores."""

    def __init__(self, address: Value, kind: Type, alignment: int | None = None) -> None:
        self.address, self.kind = address, kind
        self._alignment = alignment or size_of(element_of(kind))

    def at(self, index: Value | int, kind: Type | None = None) -> Array:
        """The memory from an element on, seen as any type."""
        offset = index.to(I64).ir if isinstance(index, Value) else I64(index)
        address = self.address.builder.gep(self.address.ir, [offset], source_etype=self.kind)
        return Array(self.address.wrap(address), kind or self.kind, None if kind else self._alignment)

    def aligned(self, alignment: int) -> Array:
        """The memory from the next multiple of so many bytes on."""
        address = self.address.wrap(self.address.builder.ptrtoint(self.address.ir, I64))
        return Array(self.at(0, I8).at((0 - address) & (alignment - 1)).address, self.kind)

    def __getitem__(self, index: Value | int) -> Value:
        pointer = self.at(index).address
        return pointer.wrap(pointer.builder.load(pointer.ir, typ=self.kind, align=self._alignment))

    def __setitem__(self, index: Value | int, value: Value) -> None:
        self.address.builder.store(value.ir, self.at(index).address.ir, align=self._alignment)


def call(builder: ir.IRBuilder, name: str, result: Type, arguments: list[ir.Value]) -> ir.Value:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(
        builder.module.globals.get(name) or ir.Function(builder.module, signature, name), arguments
    )


class Function:
    """The one function of a new module. It returns an int64."""

    def __init__(self, name: str, parameters: Sequence[Type]) -> None:
        self.module = ir.Module()
        function = ir.Function(self.module, ir.FunctionType(I64, parameters), name)
        self.builder = ir.IRBuilder(function.append_basic_block())
        self.arguments = [Value(self.builder, argument) for argument in function.args]
        body = function.append_basic_block()
        self.builder.branch(body)
        self.builder.position_at_end(body)

    def constant(self, kind: Type, number: float) -> Value:
        return Value(self.builder, ir.Constant(kind, None)).like(number)

    def local(self, kind: Type, length: int = 1) -> Array:
        with self.builder.goto_entry_block():
            address = self.builder.alloca(kind, length)
        address.type = POINTER
        return Array(Value(self.builder, address), kind)

    def variable(self, *initial: Value) -> Variable:
        return Variable([self.local(value.type) for value in initial], initial)

    @contextmanager
    def loop(self, start: Value | int, stop: Value | int, step: Value | int = 1) -> Iterator[Value]:
        """Like `for index in range(start, stop, step)`, for a positive step."""
        zero = self.constant(I64, 0)
        counter = self.variable(zero.like(start))
        with self.loop_while(lambda: counter.value < stop):
            index = counter.value
            yield index
            counter.set(index + step)

    @contextmanager
    def loop_while(self, condition: Callable[[], Value]) -> Iterator[None]:
        test, body, after = (self.builder.append_basic_block() for _ in range(3))
        self.builder.branch(test)
        self.builder.position_at_end(test)
        self.builder.cbranch(condition().ir, body, after)
        self.builder.position_at_end(body)
        yield
        self.builder.branch(test)
        self.builder.position_at_end(after)

    def when(self, condition: Value) -> Any:
        return self.builder.if_then(condition.ir)

    def switch(
        self, value: Value, cases: Mapping[int, Callable[[], None]], default: Callable[[], None]
    ) -> None:
        """Each function writes the code of its case."""
        otherwise, after = self.builder.append_basic_block(), self.builder.append_basic_block()
        choice = self.builder.switch(value.ir, otherwise)
        blocks = [(otherwise, default)]
        for number, write in cases.items():
            blocks.append((self.builder.append_basic_block(), write))
            choice.add_case(value.like(number).ir, blocks[-1][0])
        for block, write in blocks:
            self.builder.position_at_end(block)
            write()
            self.builder.branch(after)
        self.builder.position_at_end(after)

    def either(self, condition: Value) -> Any:
        """Gives two context managers: for when the condition holds, and for when it does not."""
        return self.builder.if_else(condition.ir)


class Variable:
    """Values that change from one turn of a loop to the next."""

    def __init__(self, cells: list[Array], initial: Sequence[Value]) -> None:
        self._cells = cells
        self.set(*initial)

    def set(self, *values: Value) -> None:
        for cell, value in zip(self._cells, values, strict=True):
            cell[0] = value

    @property
    def values(self) -> tuple[Value, ...]:
        return tuple(cell[0] for cell in self._cells)

    @property
    def value(self) -> Value:
        return self._cells[0][0]
