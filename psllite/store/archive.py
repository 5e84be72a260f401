"""The saved store: a zip archive of one JSON manifest and raw little-endian arrays.

The archive is not compressed. ``store.json`` holds the version, the metadata, the constants in the
order of their ids, and a record for each relation (in version 1, without ``numeric`` and
``symmetric``). ``NUMBER/ARITY/PARTITION.ids`` is int32, one argument after another, and ``.values``
is float64. A relation whose arity is a guess is saved under each arity that fits, the guess first.
"""

import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from psllite._util.atomic import write_atomically
from psllite._util.distinct import first_repeat
from psllite._util.formats import stored_version
from psllite._util.inputs import note_read
from psllite._util.paths import as_path
from psllite._util.text import read_bytes
from psllite.errors import DataError
from psllite.store import signature
from psllite.store.atoms import Atoms, Partition
from psllite.store.constants import ArgumentType, Constants
from psllite.store.relation import Relation

VERSION = 2

_FORMAT = "psllite store"
_MANIFEST = "store.json"
_DAMAGE = (zipfile.BadZipFile, zlib.error, OSError, EOFError, ValueError, LookupError, TypeError)


def write(
    path: str | os.PathLike[str],
    constants: Constants,
    relations: Mapping[str, Relation],
    metadata: Mapping[str, Any],
) -> None:
    """Save a store's parts. Other readings of a guess may add to ``constants``."""
    readings = [_readings(relation) for relation in relations.values()]
    manifest = {
        "format": _FORMAT,
        "version": VERSION,
        "metadata": metadata,
        "relations": [
            {
                "name": relation.name,
                "open": relation.forced_open,
                "targeted": relation.targeted,
                "numeric": relation.numeric,
                "symmetric": relation.symmetric,
                "settled": relation.loads is None,
                "readings": [{"types": one.types, "whole": one.whole} for one in found],
            }
            | ({"typed": True} if relation.typed else {})
            | ({"heading": relation.heading, "places": relation.places} if relation.heading else {})
            for relation, found in zip(relations.values(), readings, strict=True)
        ],
        "constants": constants.texts(np.arange(len(constants))).tolist(),
    }
    try:
        text = json.dumps(manifest, default=_plain)
    except (TypeError, ValueError, RecursionError) as error:
        raise DataError(f"cannot save {path}: its metadata is not JSON ({error})") from None
    with write_atomically(path, "wb") as file, zipfile.ZipFile(file, "w") as archive:
        # A bare ZipInfo has a fixed date, so the same store is always the same bytes.
        archive.writestr(zipfile.ZipInfo(_MANIFEST), text)
        for number, found in enumerate(readings):
            for reading in found:
                for partition in Partition:
                    table, stem = reading.atoms(partition), f"{number}/{reading.arity}/{partition}"
                    ids, values = table.ids.astype("<i4"), table.values.astype("<f8")
                    archive.writestr(zipfile.ZipInfo(f"{stem}.ids"), ids.tobytes())
                    archive.writestr(zipfile.ZipInfo(f"{stem}.values"), values.tobytes())


def read(path: str | os.PathLike[str]) -> tuple[Constants, dict[str, Relation], dict[str, Any]]:
    """The constants, relations and metadata of a saved store."""
    if not os.path.isfile(as_path(path)):  # noqa: PTH113
        read_bytes(path, limit=0)  # Says what is wrong with the path.
    note_read(path)
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(_member(archive, _MANIFEST))
            stored_version(manifest, path, "a psllite store", newest=VERSION, name=_FORMAT)
            constants, texts = Constants(), manifest["constants"]
            constants.intern(texts)
            if len(constants) != len(texts) or not set(map(type, texts)) <= {str}:
                raise ValueError("the constants are not distinct texts")
            relations = {
                str.upper(record["name"]): _relation(archive, number, record, constants)
                for number, record in enumerate(manifest["relations"])
            }
            return constants, relations, dict(manifest["metadata"])
    except PermissionError as error:
        raise DataError(f"cannot read {path}: {error.strerror}") from None
    except (*_DAMAGE, RuntimeError) as error:
        raise DataError(f"{path} is damaged, or is not a psllite store ({error})") from None


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"it holds a {type(value).__name__}")


def _readings(relation: Relation) -> list[Relation]:
    readings = [relation]
    for arity in relation.arities if relation.loads is not None else ():
        if arity != relation.arity:
            size = len(relation.constants)
            try:
                readings.append(signature.with_arity(relation, arity)[0])
            except DataError:
                relation.constants.roll_back(size)
    return readings


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    # Nothing is compressed, so no member can unpack to more than the size of the file.
    if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
        raise ValueError(f"{name} is compressed")
    return archive.read(name)


def _relation(
    archive: zipfile.ZipFile, number: int, record: Mapping[str, Any], constants: Constants
) -> Relation:
    readings = []
    for saved in record["readings"]:
        reading = Relation(record["name"], list(map(ArgumentType, saved["types"])), constants)
        reading.whole = [bool(w) for w, _ in zip(saved["whole"], reading.types, strict=True)]
        # Version 1 has neither.
        reading.numeric, reading.symmetric = map(bool, map(record.get, ("numeric", "symmetric")))
        for partition, editor in reading.editors.items():
            stem = f"{number}/{reading.arity}/{partition}"
            editor.extend(_table(archive, stem, reading))
        readings.append(reading)
    relation = readings[0].copy(constants)
    relation.forced_open, relation.targeted = record["open"], bool(record["targeted"])
    relation.typed = bool(record.get("typed", "String" in relation.types))
    relation.heading = list(map(str, record.get("heading", ())))
    relation.places = {name: int(at) for name, at in dict(record.get("places", {})).items()}
    if not record["settled"]:
        filled = [part for part in Partition if any(len(one.editors[part]) for one in readings)]
        relation.loads = [(part, signature.Stored(readings, part)) for part in filled]
        relation.arities = [reading.arity for reading in readings] if filled else ()
    return relation


def _table(archive: zipfile.ZipFile, stem: str, relation: Relation) -> Atoms:
    values = np.frombuffer(_member(archive, f"{stem}.values"), "<f8").astype(np.float64)
    ids = np.frombuffer(_member(archive, f"{stem}.ids"), "<i4").astype(np.int32)
    ids = ids.reshape(relation.arity, len(values))
    allowed = np.isfinite(values) if relation.numeric else (values >= 0) & (values <= 1)
    in_range = ((ids >= 0) & (ids < len(relation.constants))).all() and allowed.all()
    if not in_range or first_repeat(ids):
        raise ValueError(f"{stem} holds atoms that cannot be")
    return Atoms(ids, values)
