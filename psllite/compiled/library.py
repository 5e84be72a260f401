"""Load kernels from the user's cache with llvmlite alone, compiling them if they are not there."""

import contextlib
import ctypes
import hashlib
import os
import sys
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from psllite.errors import PSLError
from psllite.files.atomic import write_atomically

_PREFIX = "psllite_"
_DIGEST_BYTES = 32
_SCALARS: dict[Any, Any] = {int: ctypes.c_int64, float: ctypes.c_double}


def cache_folder() -> Path:
    if chosen := os.environ.get("PSLLITE_CACHE"):
        return Path(chosen)
    base = os.environ.get("LOCALAPPDATA" if os.name == "nt" else "XDG_CACHE_HOME")
    return Path(base or os.path.expanduser("~/.cache")) / "psllite"  # noqa: PTH111 (never raises)


class Library:
    """Kernels that are compiled and loaded together, on first use."""

    def __init__(self, name: str, kernels: Sequence[Callable[..., None]]) -> None:
        self._name = name
        self._kernels = kernels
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
        """The kernels by name. They take addresses for pointers, and release the GIL."""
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
        path = self._path(llvmlite.__version__, triple, cpu, features)
        code = _read(path) or self._compile(path, machine)
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly("", llvm.create_context()), machine)
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        loaded = SimpleNamespace(engine=engine)  # the engine owns the code's memory
        for kernel in self._kernels:
            kinds = [kind for name, kind in kernel.__annotations__.items() if name != "return"]
            prototype = ctypes.CFUNCTYPE(None, *(_SCALARS.get(k, ctypes.c_void_p) for k in kinds))
            address = engine.get_function_address(_PREFIX + kernel.__name__)
            setattr(loaded, kernel.__name__, prototype(address))
        return loaded

    def _path(self, *platform: str) -> Path:
        key = hashlib.sha256(repr(platform).encode())
        sources = {Path(kernel.__code__.co_filename) for kernel in self._kernels}
        # A package of kernels also holds their helpers and constants.
        folders = {source.parent for source in sources if source.parent.name == "kernels"}
        for folder in (*folders, Path(__file__).parent):
            sources.update(folder.glob("*.py"))
        for source in sorted(sources):
            key.update(source.read_bytes())
        return cache_folder() / f"{self._name}-{key.hexdigest()[:24]}.bin"

    def _compile(self, path: Path, machine: Any) -> bytes:
        _say(f"compiling kernels ({self._name}) for this machine; this happens once")
        from psllite.compiled.compiler import compile_kernels

        code = compile_kernels(self._kernels, machine, _PREFIX)
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with write_atomically(path, "wb") as file:
                file.write(hashlib.sha256(code).digest() + code)
        except (OSError, PSLError):
            _say(
                f"cannot write to {path.parent}, so every run will compile; "
                "set PSLLITE_CACHE to a writable folder"
            )
        return code


def _read(path: Path) -> bytes | None:
    """The cached code, unless it is missing or damaged."""
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        code = stored[_DIGEST_BYTES:]
        if hashlib.sha256(code).digest() == stored[:_DIGEST_BYTES]:
            return code
    return None


def _say(message: str) -> None:
    print(f"psllite: {message}", file=sys.stderr, flush=True)
