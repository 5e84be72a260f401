"""What loop source is written with. Importing it does not import numba.

A loop is a function of integers, floats and raw pointers, as its annotations say, that returns
nothing and allocates nothing. The plain functions that it calls are inlined into it.
"""

from typing import Annotated, Any

F64 = Annotated[Any, "float64"]
F32 = Annotated[Any, "float32"]
I64 = Annotated[Any, "int64"]
I32 = Annotated[Any, "int32"]


def f64_at(address: int) -> F64:
    """An address as a pointer. The compiler replaces this function and those below."""
    raise TypeError("only compiled code can follow an address")


def i64_at(address: int) -> I64:
    return f64_at(address)


def i32_at(address: int) -> I32:
    return f64_at(address)


def shift(pointer: Any, items: int) -> Any:
    """The pointer that is so many items further on."""
    return f64_at(pointer)


def prefetch(pointer: Any) -> None:
    """Start bringing memory into the cache. Any address is safe."""
    f64_at(pointer)
