"""What the source of a compiled loop is written with. Importing it does not import numba.

A loop is a function of integers, floats and raw pointers, as its annotations say, that returns
nothing and allocates nothing. The plain functions that it calls are inlined into it. A parameter
marked ``Sequence[Record]``, for a NamedTuple of pointers and integers, is read as ``parameter[0]``.

The compiler replaces the functions here. As they stand, they let a loop run as Python.
"""

from __future__ import annotations

import ctypes
from typing import Annotated, Any

import numpy as np

F64 = Annotated[Any, "float64"]
F32 = Annotated[Any, "float32"]
I64 = Annotated[Any, "int64"]
I32 = Annotated[Any, "int32"]


class Pointer:
    """An address in Python. It gives NumPy's numbers, which wrap and divide as the machine's do."""

    __slots__ = ("_address", "_items", "_kind", "_number")

    def __init__(self, address: int, kind: Any) -> None:
        self._address, self._kind = int(address), kind
        self._items = ctypes.cast(self._address, ctypes.POINTER(kind))
        self._number = np.float64 if kind in (ctypes.c_double, ctypes.c_float) else np.int64

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Pointer(self._address + index.start * ctypes.sizeof(self._kind), self._kind)
        return self._number(self._items[index])

    def __setitem__(self, index: int, value: Any) -> None:
        self._items[index] = float(value) if self._number is np.float64 else int(value)


def f64_at(address: int) -> F64:
    return Pointer(address, ctypes.c_double)


def i64_at(address: int) -> I64:
    return Pointer(address, ctypes.c_int64)


def i32_at(address: int) -> I32:
    return Pointer(address, ctypes.c_int32)


def shift(pointer: Any, items: int) -> Any:
    """The pointer that is so many items further on."""
    return pointer[items:]


def prefetch(pointer: Any) -> None:
    """Start bringing memory into the cache. Any address is safe."""
