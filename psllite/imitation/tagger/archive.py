"""A saved tagger: a NumPy archive of the non-zero weights and a JSON header. It holds no code.

Version 2 has more features, and adds the scheme and the vectors' model to the header.
"""

import io
import json
import os
import zipfile
import zlib
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from psllite._util.atomic import write_atomically
from psllite._util.checks import check_callable
from psllite._util.text import MAX_FILE_BYTES, read_bytes
from psllite.errors import DataError, LimitError, OptionError
from psllite.imitation.heuristics.lists import Dictionary, Gazetteer, Heuristic
from psllite.imitation.heuristics.rules import ModelHeuristic
from psllite.imitation.tagger.features import VERSION, Features, Vectors
from psllite.imitation.tagger.policy import LinearPolicy, Weights
from psllite.imitation.tagger.vectors import ModelVectors
from psllite.imitation.text.schemes import Scheme
from psllite.imitation.text.sentences import as_cells
from psllite.model import Model

_FORMAT = "psllite tagger"
_CODE = {"kind": "code"}
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    ArithmeticError,
)


@dataclass(frozen=True, kw_only=True)
class View:
    """What a tagger needs to see new sentences as it saw those that it was trained on."""

    scheme: Scheme
    version: int = VERSION
    heuristic: Heuristic | None = None
    stand_in: Heuristic | None = None  # for a heuristic that was a column, where that is absent
    features: Features | None = None
    vectors: Vectors | ModelVectors | None = None
    dimensions: int = 0

    def __post_init__(self) -> None:
        for name in ("heuristic", "features", "vectors"):
            if not isinstance(getattr(self, name), ModelVectors | None):
                check_callable(name, getattr(self, name))


def write(
    path: str | os.PathLike[str], labels: tuple[str, ...], weights: Weights, view: View
) -> None:
    header = {
        "format": _FORMAT,
        "version": view.version,
        "labels": labels,
        "heuristic": _described(view.heuristic),
        "stand_in": _described(view.stand_in),
        "features": view.features is not None,
        "dimensions": view.dimensions,
    }
    if view.version > 1:
        header["scheme"] = asdict(view.scheme)
    if isinstance(view.vectors, ModelVectors):
        header["model"] = {"name": view.vectors.model, "fingerprint": view.vectors.fingerprint}
    rows = np.flatnonzero(weights.any(axis=1))
    encoded = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with write_atomically(path, "wb") as file:
        np.savez_compressed(file, header=encoded, rows=rows, weights=weights[rows])


def read(
    path: str | os.PathLike[str],
    heuristic: Heuristic | None,
    features: Features | None,
    vectors: Vectors | ModelVectors | None,
) -> tuple[list[str], Weights, View]:
    content = read_bytes(path)
    try:
        header, arrays = _unpacked(content, path)
        labels, dimensions = header["labels"], header["dimensions"]
        weights = LinearPolicy.untrained(len(labels), dimensions).weights
        weights[arrays["rows"]] = arrays["weights"]
        if not (isinstance(labels, list) and as_cells(labels) and np.isfinite(weights).all()):
            raise ValueError
        if model := header.get("model"):
            vectors = _same_model(model["name"], model["fingerprint"], vectors, path)
        for name, given, needed in (
            ("features", features, header["features"]),
            ("vectors", vectors, dimensions > 0),
            ("heuristic", heuristic, header["heuristic"] == _CODE),
        ):
            if needed and given is None:
                raise OptionError(
                    f"{path} was trained with your own {name}, which a file cannot hold; "
                    f"open it in Python with Tagger.open(path, {name}=...)"
                )
            replaces = name == "heuristic" and (header["heuristic"] or header["stand_in"])
            if given is not None and not needed and not replaces:
                raise OptionError(f"{path} was trained without {name}=, so it cannot use any")
        view = View(
            scheme=Scheme(**header["scheme"]) if "scheme" in header else Scheme.of(labels),
            version=header["version"],
            heuristic=heuristic or _rebuilt(header["heuristic"]),
            stand_in=_rebuilt(header["stand_in"]),
            features=features,
            vectors=vectors,
            dimensions=dimensions,
        )
    except _DAMAGE as error:
        raise DataError(f"{path}: this is not a saved tagger, or it is damaged") from error
    return labels, weights, view


def _same_model(
    name: str, fingerprint: str, given: Vectors | ModelVectors | None, path: object
) -> Vectors | ModelVectors:
    try:
        vectors = given or ModelVectors(name)
    except OptionError as error:
        raise OptionError(
            f"{path} needs the vectors of its model: {error}; if it has moved, name it with vectors"
        ) from None
    if isinstance(vectors, ModelVectors) and vectors.fingerprint != fingerprint:
        raise OptionError(
            f"{vectors.model} is not the model that {path} was trained with ({name}, as it was "
            "then); name a copy of that one with vectors, or train again"
        )
    return vectors


def _unpacked(content: bytes, path: object) -> tuple[dict[str, Any], Any]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_FILE_BYTES:
            raise LimitError(f"{path} unpacks to more than the limit of {MAX_FILE_BYTES:,} bytes")
        if archive.testzip() is not None:  # before NumPy parses what may be damaged
            raise ValueError
    arrays = np.load(io.BytesIO(content), allow_pickle=False)
    header = json.loads(arrays["header"].tobytes())
    if header["format"] != _FORMAT:
        raise ValueError
    if header["version"] not in range(1, VERSION + 1):
        raise DataError(
            f"{path}: format version {header['version']} needs a newer release of psllite"
        )
    if header["dimensions"] < 0:
        raise ValueError
    return header, arrays


def _described(heuristic: Heuristic | None) -> dict[str, Any] | None:
    # Exact types: a subclass may behave differently, so it counts as the user's code.
    if heuristic is None:
        return None
    if type(heuristic) is Dictionary:
        return {"kind": "dictionary", **heuristic._settings()}
    if type(heuristic) is Gazetteer:
        return {"kind": "gazetteer", **heuristic._settings()}
    if type(heuristic) is ModelHeuristic and (settings := heuristic._settings()):
        base = _described(heuristic._base)
        if base != _CODE:
            return {"kind": "model", "base": base, **settings}
    return _CODE


def _rebuilt(saved: dict[str, Any] | None) -> Heuristic | None:
    if saved is None:
        return None
    if saved["kind"] == "dictionary":
        return Dictionary(saved["tags"], default=saved["default"])
    if saved["kind"] == "gazetteer":
        # As lists, so that no text in the file can be taken for a path.
        names = {kind: list(listed) for kind, listed in saved["names"].items()}
        scheme = saved["scheme"] if isinstance(saved["scheme"], str) else Scheme(**saved["scheme"])
        return Gazetteer(names, scheme=scheme, ignore_case=saved["ignore_case"])
    return ModelHeuristic(Model(saved["rules"]), saved["labels"], base=_rebuilt(saved["base"]))
