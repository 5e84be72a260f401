"""A saved tagger: a NumPy archive of the non-zero weights and a JSON header. It holds no code.

Version 2 has more features, and adds the scheme and the vectors' model to the header. Version 3
adds several heuristics with their hedge, holds the stand-in's words only as hashes, and names the
version of the features.
"""

import io
import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from psllite._util.atomic import write_atomically
from psllite._util.checks import check_callable
from psllite._util.formats import stored_version
from psllite._util.text import MAX_FILE_BYTES, read_bytes
from psllite.errors import DataError, LimitError, OptionError
from psllite.imitation.heuristics.hedge import Hedge
from psllite.imitation.heuristics.lists import (
    Column,
    Dictionary,
    Gazetteer,
    Heuristic,
    Several,
    StandIn,
    checked_several,
)
from psllite.imitation.rules import ModelHeuristic
from psllite.imitation.tagger.features import VERSION, Features, Vectors
from psllite.imitation.tagger.policy import LinearPolicy, Weights
from psllite.imitation.tagger.vectors import ModelVectors
from psllite.imitation.text.schemes import Scheme
from psllite.imitation.text.sentences import as_cells
from psllite.language import format_rules
from psllite.model import Model

_FORMAT = "psllite tagger"
_VERSION = 3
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
    version: int = VERSION  # of the features
    heuristic: Heuristic | Several | None = None
    hedge: Hedge | None = None  # over several heuristics
    stand_in: StandIn | None = None  # for a heuristic that was a column, where that is absent
    features: Features | None = None
    vectors: Vectors | ModelVectors | None = None
    dimensions: int = 0

    def __post_init__(self) -> None:
        for name in ("heuristic", "features", "vectors"):
            if not isinstance(getattr(self, name), ModelVectors | Mapping | None):
                check_callable(name, getattr(self, name))


def write(
    path: str | os.PathLike[str], labels: tuple[str, ...], weights: Weights, view: View
) -> None:
    header = {
        "format": _FORMAT,
        "version": _VERSION,
        "features_version": view.version,
        "scheme": asdict(view.scheme),
        "labels": labels,
        "heuristic": _described(view.heuristic),
        "stand_in": view.stand_in and [list(view.stand_in.tags.items()), view.stand_in.default],
        "features": view.features is not None,
        "dimensions": view.dimensions,
    }
    if view.hedge is not None:
        header["hedge"] = {name: array.tolist() for name, array in asdict(view.hedge).items()}
    if isinstance(view.vectors, ModelVectors):
        header["model"] = {"name": view.vectors.model, "fingerprint": view.vectors.fingerprint}
    rows = np.flatnonzero(weights.any(axis=1))
    encoded = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with write_atomically(path, "wb") as file:
        np.savez_compressed(file, header=encoded, rows=rows, weights=weights[rows])


def read(
    path: str | os.PathLike[str],
    heuristic: Heuristic | Several | None,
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
            version=header.get("features_version", header["version"]),
            heuristic=_heuristic(header["heuristic"], heuristic, path),
            hedge=_hedge(**header["hedge"]) if "hedge" in header else None,
            stand_in=_stand_in(header["stand_in"]),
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
    stored_version(header, path, "a saved tagger", newest=_VERSION, name=_FORMAT)
    if header["dimensions"] < 0:
        raise ValueError
    return header, arrays


def _hedge(keys: list[int], counts: list[float], losses: list[float]) -> Hedge:
    if not len(keys) == len(counts) == len(losses):
        raise ValueError
    return Hedge(np.array(keys, np.uint32), np.array(counts, float), np.array(losses, float))


def _stand_in(saved: Any) -> StandIn | None:
    if isinstance(saved, dict):  # up to version 2, a dictionary of the words
        return StandIn.of(saved["tags"], saved["default"])
    return None if saved is None else StandIn(dict(saved[0]), saved[1])


def _heuristic(
    saved: dict[str, Any] | None, given: Heuristic | Several | None, path: object
) -> Heuristic | Several | None:
    """The saved heuristics, or those that are given in their place."""
    if saved is None or saved["kind"] != "several":
        if isinstance(given, Mapping):
            raise OptionError(f"{path} was trained with one heuristic, so give it one")
        return given or _rebuilt(saved)
    names = list(saved["each"])
    own = [name for name in names if saved["each"][name] == _CODE]
    replacing = {} if given is None else given if isinstance(given, Mapping) else None
    if replacing is None or not set(own) <= set(replacing) <= set(names):
        raise OptionError(
            f"{path} was trained with the heuristics {', '.join(names)}; open it in Python with "
            f"Tagger.open(path, heuristic={{name: ...}}) and your own code by name "
            f"({', '.join(own) or 'there is none'}), or distil the tagger so that it needs none"
        )
    rebuilt = {name: replacing.get(name) or _rebuilt(saved["each"][name]) for name in names}
    return checked_several(rebuilt)


def _described(heuristic: Heuristic | Several | None) -> dict[str, Any] | None:
    # Exact types: a subclass may behave differently, so it counts as the user's code.
    if heuristic is None:
        return None
    if isinstance(heuristic, Mapping):
        return {"kind": "several", "each": {n: _described(one) for n, one in heuristic.items()}}
    if type(heuristic) is Column:
        return {"kind": "column", "number": heuristic.number}
    if type(heuristic) is Dictionary:
        return {"kind": "dictionary", "tags": heuristic._tags, "default": heuristic._default}
    if type(heuristic) is Gazetteer:
        matching = {"scheme": asdict(heuristic._scheme), "ignore_case": heuristic._ignore_case}
        return {"kind": "gazetteer", "names": heuristic._names, **matching}
    if type(heuristic) is ModelHeuristic:
        model, base = heuristic._model, _described(heuristic._base)
        if heuristic._store is None and not model.functions and base != _CODE:
            rules = format_rules(model.rules)
            return {"kind": "model", "base": base, "rules": rules, "labels": heuristic._labels}
    return _CODE


def _rebuilt(saved: dict[str, Any] | None) -> Heuristic | None:
    if saved is None:
        return None
    if saved["kind"] == "column":
        return Column(saved["number"])
    if saved["kind"] == "dictionary":
        return Dictionary(saved["tags"], default=saved["default"])
    if saved["kind"] == "gazetteer":
        # As lists, so that no text in the file can be taken for a path.
        names = {kind: list(listed) for kind, listed in saved["names"].items()}
        scheme = saved["scheme"] if isinstance(saved["scheme"], str) else Scheme(**saved["scheme"])
        return Gazetteer(names, scheme=scheme, ignore_case=saved["ignore_case"])
    return ModelHeuristic(Model(saved["rules"]), saved["labels"], base=_rebuilt(saved["base"]))
