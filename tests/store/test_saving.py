import contextlib
import json
import zipfile
from pathlib import Path

import pytest

from psllite.errors import DataError
from psllite.store import Partition, Store

VERSION_1 = Path(__file__).parents[1] / "formats" / "store-1.store"


def sample():
    store = Store()
    store.declare("Area", types=["UniqueIntID", "Double"], open=True)
    store.observe("Area", [("007", 12.5, 0.1)])
    store.observe("Edge", [(5, 1), (7, 0)])
    store.target("Name", ["José", "a\tb\n'"])
    store.set("Name", "José", 1 / 3, "truth")
    store.metadata["learner"] = {"seed": 3, "weights": [0.1, None]}
    return store


def second_sample():
    store = sample()
    store.declare("Cost", numeric=True, symmetric=True)
    store.observe("Cost", [("b", "a", -12.5)])
    return store


def described(store):
    return store.metadata, [
        (
            one.name,
            one.types,
            one.open,
            one.numeric,
            one.symmetric,
            *map(list, map(store.rows, [key] * 3, Partition)),
        )
        for key, one in store.relations.items()
    ]


def test_a_saved_store_opens_whole_and_can_be_edited(tmp_path):
    sample().save(tmp_path / "s")
    store = Store.open(tmp_path / "s")
    assert described(store) == described(sample())
    store.set("Area", (7, 12.5), 0.9)
    store.observe("Edge", [(8, 0.5)])
    store.save(tmp_path / "s")
    assert list(Store.open(tmp_path / "s").rows("Edge")) == [(5, 1.0), (7, 0.0), (8, 0.5)]


def test_version_1_opens():
    assert described(Store.open(VERSION_1)) == described(sample())


def test_version_2_opens_and_is_what_is_saved(tmp_path):
    second_sample().save(tmp_path / "s")
    for path in (VERSION_1.with_name("store-2.store"), tmp_path / "s"):
        assert described(Store.open(path)) == described(second_sample())


def test_a_newer_version_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "s", "w") as archive:
        archive.writestr("store.json", json.dumps({"format": "psllite store", "version": 99}))
    with pytest.raises(DataError, match="newer psllite, in format version 99"):
        Store.open(tmp_path / "s")


def test_damage_is_reported_or_harmless(tmp_path):
    content, expected = VERSION_1.read_bytes(), described(sample())
    for position in range(0, len(content), 13):
        (tmp_path / "s").write_bytes(content[:position])
        with pytest.raises(DataError, match="damaged"):
            Store.open(tmp_path / "s")
        flipped = bytes([content[position] ^ 0x55])
        (tmp_path / "s").write_bytes(content[:position] + flipped + content[position + 1 :])
        with contextlib.suppress(DataError):
            assert described(Store.open(tmp_path / "s")) == expected


def test_a_failed_save_keeps_the_old_file(tmp_path):
    store = sample()
    store.save(tmp_path / "s")
    store.metadata["bad"] = object()
    with pytest.raises(DataError, match="metadata is not JSON"):
        store.save(tmp_path / "s")
    assert described(Store.open(tmp_path / "s")) == described(sample())


def test_a_disk_that_fills_while_saving_keeps_the_old_file(tmp_path):
    resource = pytest.importorskip("resource")
    store = sample()
    store.save(tmp_path / "s")
    store.observe("Large", range(200_000))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3_000_000, limits[1]))
    try:
        with pytest.raises(DataError, match="cannot write"):
            store.save(tmp_path / "s")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [described(Store.open(path)) for path in tmp_path.iterdir()] == [described(sample())]
