"""Load loops from the user's cache with llvmlite alone, compiling them if they are not there."""

import ctypes
import hashlib
import os
import sys
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from psllite.compiled import cache

_PREFIX = "psllite_"
_SCALARS: dict[Any, Any] = {int: ctypes.c_int64, float: ctypes.c_double}


class Library:
    """Loops that are compiled and loaded together, on first use."""

    def __init__(self, name: str, loops: Sequence[Callable[..., None]]) -> None:
        self._name = name
        self._loops = loops
        self._loaded: SimpleNamespace | None = None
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
        with self._lock:
            if self._loaded is None:
                self._loaded = self._link()
            return self._loaded

    def _link(self) -> SimpleNamespace:
        import llvmlite
        import llvmlite.binding as llvm

        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        triple, cpu = llvm.get_process_triple(), llvm.get_host_cpu_name()
        try:
            features = llvm.get_host_cpu_features().flatten()
        except RuntimeError:
            features = ""
        target = llvm.Target.from_triple(triple)
        machine = target.create_target_machine(
            cpu=cpu,
            features=features,
            opt=3,
            reloc="static" if target.name.startswith("x86") else "default",
            codemodel="jitdefault",
            jit=True,
        )
        file = self._file_name(llvmlite.__version__, triple, cpu, features)
        code = cache.read(file) or self._compile(file, machine)
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly("", llvm.create_context()), machine)
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        loaded = SimpleNamespace(engine=engine)  # the engine owns the code's memory
        for loop in self._loops:
            kinds = [kind for name, kind in loop.__annotations__.items() if name != "return"]
            prototype = ctypes.CFUNCTYPE(None, *(_SCALARS.get(k, ctypes.c_void_p) for k in kinds))
            address = engine.get_function_address(_PREFIX + loop.__name__)
            setattr(loaded, loop.__name__, prototype(address))
        return loaded

    def _file_name(self, *platform: str) -> str:
        key = hashlib.sha256(repr(platform).encode())
        sources = {Path(loop.__code__.co_filename) for loop in self._loops}
        # A package of loops also holds their helpers and constants.
        folders = {source.parent for source in sources if source.parent.name == "native"}
        for folder in (*folders, Path(__file__).parent):
            sources.update(folder.glob("*.py"))
        for source in sorted(sources):
            key.update(source.read_bytes())
        return f"{self._name}-{key.hexdigest()[:24]}.bin"

    def _compile(self, file: str, machine: Any) -> bytes:
        _say(f"compiling loops ({self._name}) for this machine; this happens once")
        from psllite.compiled.compiler import compile_loops

        code = compile_loops(self._loops, machine, _PREFIX)
        if not cache.write(file, code):
            _say("cannot keep them for the next run; set PSLLITE_CACHE to a writable folder")
        return code


def _say(message: str) -> None:
    if sys.stderr is not None:  # or else print would take stdout
        print(f"psllite: {message}", file=sys.stderr, flush=True)
