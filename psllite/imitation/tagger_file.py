"""A saved tagger: a NumPy archive of the non-zero weights and a JSON header. It holds no code."""

import io
import json
import os
import zipfile
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from psllite.errors import DataError, LimitError, OptionError
from psllite.files.atomic import write_atomically
from psllite.files.text import MAX_FILE_BYTES, read_bytes
from psllite.imitation.features import Features, Vectors
from psllite.imitation.heuristics import Dictionary, Gazetteer, Heuristic
from psllite.imitation.model_heuristic import ModelHeuristic
from psllite.imitation.policy import LinearPolicy, Weights
from psllite.model import Model

_FORMAT = "psllite tagger"
_VERSION = 1
_CODE = {"kind": "code"}


@dataclass(frozen=True, kw_only=True)
class View:
    """What a tagger needs to see new sentences as it saw those that it was trained on."""

    heuristic: Heuristic | None = None
    stand_in: Heuristic | None = None  # for a heuristic that was a column, where that is absent
    features: Features | None = None
    vectors: Vectors | None = None
    dimensions: int = 0


def write(
    path: str | os.PathLike[str], labels: tuple[str, ...], weights: Weights, view: View
) -> None:
    header = {
        "format": _FORMAT,
        "version": _VERSION,
        "labels": labels,
        "heuristic": _described(view.heuristic),
        "stand_in": _described(view.stand_in),
        "features": view.features is not None,
        "dimensions": view.dimensions,
    }
    rows = np.flatnonzero(weights.any(axis=1))
    encoded = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with write_atomically(path, "wb") as file:
        np.savez_compressed(file, header=encoded, rows=rows, weights=weights[rows])


def read(
    path: str | os.PathLike[str],
    heuristic: Heuristic | None,
    features: Features | None,
    vectors: Vectors | None,
) -> tuple[list[str], Weights, View]:
    try:
        header, arrays = _open(path)
        labels, dimensions = header["labels"], header["dimensions"]
        weights = LinearPolicy.untrained(len(labels), dimensions).weights
        weights[arrays["rows"]] = arrays["weights"]
        for name, given, needed in (
            ("features", features, header["features"]),
            ("vectors", vectors, dimensions > 0),
            ("heuristic", heuristic, header["heuristic"] == _CODE),
        ):
            if needed and given is None:
                raise OptionError(
                    f"{path} was trained with your own {name}, which a file cannot hold; "
                    f"open it in Python with Tagger.load(path, {name}=...)"
                )
            replaces = name == "heuristic" and (header["heuristic"] or header["stand_in"])
            if given is not None and not needed and not replaces:
                raise OptionError(f"{path} was trained without {name}=, so it cannot use any")
        view = View(
            heuristic=heuristic or _rebuilt(header["heuristic"]),
            stand_in=_rebuilt(header["stand_in"]),
            features=features,
            vectors=vectors,
            dimensions=dimensions,
        )
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        ArithmeticError,
        EOFError,
        RuntimeError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise DataError(f"{path}: this is not a saved tagger, or it is damaged") from error
    return labels, weights, view


def _open(path: str | os.PathLike[str]) -> tuple[dict[str, Any], Any]:
    content = read_bytes(path)
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_FILE_BYTES:
            raise LimitError(f"{path} unpacks to more than the limit of {MAX_FILE_BYTES:,} bytes")
    arrays = np.load(io.BytesIO(content), allow_pickle=False)
    header = json.loads(arrays["header"].tobytes())
    if header["format"] != _FORMAT or header["dimensions"] < 0:
        raise ValueError
    if header["version"] != _VERSION:
        raise DataError(
            f"{path}: format version {header['version']} needs a newer release of psllite"
        )
    return header, arrays


def _described(heuristic: Heuristic | None) -> dict[str, Any] | None:
    # Exact types: a subclass may behave differently, so it counts as the user's code.
    if heuristic is None:
        return None
    if type(heuristic) is Dictionary:
        return {"kind": "dictionary", **heuristic._settings()}
    if type(heuristic) is Gazetteer:
        return {"kind": "gazetteer", **heuristic._settings()}
    if type(heuristic) is ModelHeuristic and heuristic._is_self_contained():
        base = _described(heuristic._base)
        if base != _CODE:
            return {"kind": "model", "base": base, **heuristic._settings()}
    return _CODE


def _rebuilt(saved: dict[str, Any] | None) -> Heuristic | None:
    if saved is None:
        return None
    if saved["kind"] == "dictionary":
        return Dictionary(saved["tags"], default=saved["default"])
    if saved["kind"] == "gazetteer":
        # As lists, so that no text in the file can be taken for a path.
        names = {kind: list(listed) for kind, listed in saved["names"].items()}
        return Gazetteer(names, scheme=saved["scheme"], ignore_case=saved["ignore_case"])
    model = ModelHeuristic(Model(saved["rules"]), saved["labels"], base=_rebuilt(saved["base"]))
    model._has_run = True
    return model
