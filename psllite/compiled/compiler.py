"""Turn loop source into an object file that needs neither numba nor Python to run."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import FunctionType
from typing import Any, get_args, get_origin

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic

from psllite.compiled import source

# Sums may be regrouped, so that they vectorise; infinities must keep their meaning.
_FAST = {"reassoc", "contract", "nsz", "nnan"}
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "forceinline": True,
    "_nrt": False,
    "boundscheck": False,
    "debug": False,
}
_NO_WRAPPERS: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def _pointer_cast(item: Any) -> Any:
    pointer = types.CPointer(item)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(pointer))

    def cast(typing_context: Any, address: Any) -> Any:
        return pointer(types.int64), generate

    return intrinsic(cast)


def _extreme(comparison: str) -> Any:
    """min or max of two numbers, as the bare comparison that LLVM knows how to vectorise."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if signature.return_type == types.int64:
            return builder.select(builder.icmp_signed(comparison, *arguments), *arguments)
        flags = ("nnan", "nsz")
        chosen = builder.fcmp_ordered(comparison, *arguments, flags=flags)
        return builder.select(chosen, *arguments, flags=flags)

    def extreme(typing_context: Any, first: Any, second: Any) -> Any:
        whole = isinstance(first, types.Integer) and isinstance(second, types.Integer)
        kind = types.int64 if whole else types.float64
        return kind(kind, kind), generate

    return intrinsic(extreme)


@intrinsic
def _shift(typing_context: Any, pointer: Any, items: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.gep(arguments[0], [arguments[1]])

    return pointer(pointer, types.int64), generate


@intrinsic
def _prefetch(typing_context: Any, pointer: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        byte, whole = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [byte, whole, whole, whole])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        builder.call(function, [builder.bitcast(arguments[0], byte), whole(0), whole(3), whole(1)])
        return context.get_dummy_value()

    return types.void(pointer), generate


_BUILT_IN = {
    source.prefetch.__name__: _prefetch,
    source.shift.__name__: _shift,
    source.f64_at.__name__: _pointer_cast(types.float64),
    source.i64_at.__name__: _pointer_cast(types.int64),
    source.i32_at.__name__: _pointer_cast(types.int32),
    "min": _extreme("<"),
    "max": _extreme(">"),
}


def _numba_type(annotation: Any) -> Any:
    if annotation in (int, float):
        return types.int64 if annotation is int else types.float64
    if get_origin(annotation) is Sequence:
        (record,) = get_args(annotation)
        fields = [_numba_type(kind) for kind in record.__annotations__.values()]
        return types.CPointer(types.BaseTuple.from_types(fields, record))
    return types.CPointer(getattr(types, get_args(annotation)[1]))


def _namespace(
    original: dict[str, Any], copies: dict[int, dict[str, Any]], options: dict[str, Any]
) -> dict[str, Any]:
    """A copy of a module's globals, with each function replaced by one that numba inlines."""
    if id(original) not in copies:
        namespace = copies[id(original)] = original | _BUILT_IN
        inline = numba.njit(**options, **_NO_WRAPPERS)
        for name, value in namespace.items():
            if isinstance(value, FunctionType) and value.__closure__ is None:
                home = _namespace(value.__globals__, copies, options)
                namespace[name] = inline(FunctionType(value.__code__, home))
    return copies[id(original)]


@contextmanager
def _jit_enabled() -> Iterator[None]:
    """NUMBA_DISABLE_JIT is for debugging the user's own code; loops cannot run as Python."""
    config: Any = numba.config
    disabled, config.DISABLE_JIT = config.DISABLE_JIT, 0
    try:
        yield
    finally:
        config.DISABLE_JIT = disabled


def compile_loops(
    loops: Sequence[Callable[..., None]], machine: Any, prefix: str, exact: bool
) -> tuple[bytes, bool]:
    """Machine code that defines ``prefix + name`` for each loop, and whether it calls numba."""
    options: dict[str, Any] = _OPTIONS | {"fastmath": False if exact else _FAST}
    # LLVM's global context is not safe to share with numba's threads.
    with global_compiler_lock, _jit_enabled():
        linked = llvm.parse_assembly("")
        linked.triple = machine.triple
        copies: dict[int, dict[str, Any]] = {}
        for loop in loops:
            parameters = inspect.signature(loop).parameters.values()
            signature = types.void(*(_numba_type(each.annotation) for each in parameters))
            function = FunctionType(loop.__code__, _namespace(loop.__globals__, copies, options))
            compiled = numba.cfunc(signature, **options)(function)
            module = llvm.parse_assembly(compiled.inspect_llvm())
            module.get_function(compiled.native_name).name = prefix + loop.__name__
            for symbol in (*module.functions, *module.global_variables):
                if not symbol.is_declaration and not symbol.name.startswith(prefix):
                    symbol.linkage = "internal"
            linked.link_in(module)
        return bytes(machine.emit_object(linked)), _calls_numba(linked)


def _calls_numba(module: Any) -> bool:
    """Unoptimised code keeps calls to numba's runtime, which only this process has."""
    text = str(module)
    return any(
        symbol.is_declaration
        and symbol.name.startswith(("NRT_", "numba", "_numba", "_ZN"))
        and text.count(f"@{symbol.name}") > 1
        for symbol in (*module.functions, *module.global_variables)
    )
