"""Load loops with llvmlite alone, from the package or the user's cache, or else compile them."""

import ctypes
import os
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from types import SimpleNamespace
from typing import Any, get_args

import numpy as np

from psllite._util.diagnostics import warn
from psllite.compiled import cache
from psllite.compiled.keys import cache_key
from psllite.compiled.machine import target_machine
from psllite.compiled.source import Pointer

_PREFIX = "psllite_"
_SCALARS: dict[Any, Any] = {int: ctypes.c_int64, float: ctypes.c_double}
_STEPS_TO_IMPORT = 300_000  # Python takes this many while llvmlite is imported
_STEPS_TO_LINK = 30_000


class Library:
    """Loops that are compiled and loaded together, on first use.

    Where that fails they run as Python, after a warning. ``exact`` forbids the compiler to regroup
    arithmetic, so that both ways give the same bits.
    """

    def __init__(
        self, name: str, loops: Sequence[Callable[..., None]], *, exact: bool = False
    ) -> None:
        self._name, self._loops, self._exact = name, loops, exact
        self._loaded: SimpleNamespace | None = None
        self._python_steps = 0
        self._lock = threading.Lock()
        if hasattr(os, "register_at_fork"):
            # A child must not inherit a half-finished load, or a lock that nobody will release.
            os.register_at_fork(
                before=self._lock.acquire,
                after_in_parent=self._lock.release,
                after_in_child=self._lock.release,
            )

    def load(self) -> SimpleNamespace:
        """The loops by name. They take addresses for pointers, and release the GIL."""
        failure = None
        with self._lock:
            if self._loaded is None:
                try:
                    self._loaded = self._link()
                except Exception as error:  # numba and LLVM fail in many ways
                    failure = f"{type(error).__name__}: {error}".splitlines()[0]
                    plain = {loop.__name__: _as_python(loop) for loop in self._loops}
                    self._loaded = SimpleNamespace(engine=None, **plain)
        if failure:
            warn(
                "not-compiled",
                f"numba could not compile or load the loops of {self._name} ({failure}), so a "
                "much slower method is used; reinstall numba and llvmlite to mend this",
            )
        return self._loaded

    @property
    def compiled(self) -> bool:
        """False if the loops run as Python, for a caller that knows a better way."""
        return self.load().engine is not None

    def run(self, loop: Callable[..., None], *arguments: Any, steps: float = np.inf) -> None:
        """Call a loop of an exact library on contiguous arrays, records of them, and numbers.

        ``steps`` is about how many operations it takes. Small jobs run as Python until they have
        cost as much as loading would.
        """
        to_load = _STEPS_TO_LINK if "llvmlite.binding" in sys.modules else _STEPS_TO_IMPORT
        if self._loaded is None and self._python_steps + steps <= to_load:
            self._python_steps += int(steps)
        elif self.compiled:
            held = [_fields(each) if isinstance(each, tuple) else each for each in arguments]
            return getattr(self.load(), loop.__name__)(*_plain(held))
        return loop(
            *([_view(each)] if isinstance(each, tuple) else _view(each) for each in arguments)
        )

    def build(self) -> str:
        """Keep the machine code inside the package. Gives the name of its file."""
        machine, file = self._target()
        if (code := cache.read(file)) is None:
            code, needs_numba = self._machine_code(machine)
            if needs_numba:
                return file
        cache.write_to(cache.BUILT, file, code)
        return file

    def _target(self) -> tuple[Any, str]:
        machine, processor = target_machine()
        return machine, f"{self._name}-{cache_key(self._loops, self._exact, processor)}.bin"

    def _link(self) -> SimpleNamespace:
        import llvmlite.binding as llvm

        machine, file = self._target()
        code = cache.read(file) or self._compile(file, machine)
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly("", llvm.create_context()), machine)
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        loaded = SimpleNamespace(engine=engine)  # the engine owns the code's memory
        for loop in self._loops:
            kinds = (_SCALARS.get(kind, ctypes.c_void_p) for kind in _kinds(loop))
            if not (start := engine.get_function_address(_PREFIX + loop.__name__)):
                raise LookupError(f"the machine code lacks {loop.__name__}")
            setattr(loaded, loop.__name__, ctypes.CFUNCTYPE(None, *kinds)(start))
        return loaded

    def _machine_code(self, machine: Any) -> tuple[bytes, bool]:
        from psllite.compiled.compiler import compile_loops

        return compile_loops(self._loops, machine, _PREFIX, self._exact)

    def _compile(self, file: str, machine: Any) -> bytes:
        _say(f"compiling loops ({self._name}) for this machine; this happens once")
        code, needs_numba = self._machine_code(machine)
        if needs_numba:  # a later run, which does not import numba, would crash
            _say("cannot keep them for the next run under these numba settings")
        elif not cache.write(file, code):
            _say("cannot keep them for the next run; set PSLLITE_CACHE to a folder of your own")
        return code


def _kinds(loop: Callable[..., None]) -> list[Any]:
    return [kind for name, kind in loop.__annotations__.items() if name != "return"]


def address(array: np.ndarray) -> int:
    """Through a buffer, where there is one: that is several times as quick as ``ctypes.data``."""
    if array.size and array.flags.carray:
        return ctypes.addressof(ctypes.c_char.from_buffer(array))  # type: ignore[arg-type]
    return array.ctypes.data


def _plain(values: Iterable[Any]) -> list[Any]:
    return [address(each) if isinstance(each, np.ndarray) else each for each in values]


def _fields(record: tuple[Any, ...]) -> np.ndarray:
    return np.array(_plain(record), np.int64)


def _view(value: Any) -> Any:
    if isinstance(value, tuple):
        return type(value)(*map(_view, value))
    return value.ravel().data if isinstance(value, np.ndarray) else value


def _as_python(loop: Callable[..., None]) -> Callable[..., None]:
    """The loop itself, taking addresses as its compiled form does."""

    def convert(kind: Any, value: Any) -> Any:
        if kind in _SCALARS:
            return np.int64(value) if kind is int else np.float64(value)
        return Pointer(value or 0, np.ctypeslib.as_ctypes_type(get_args(kind)[1]))

    def call(*arguments: Any) -> None:
        with np.errstate(all="ignore"):
            loop(*map(convert, _kinds(loop), arguments))

    return call


def _say(message: str) -> None:
    if sys.stderr is not None:  # or else print would take stdout
        print(f"psllite: {message}", file=sys.stderr, flush=True)
