"""Each table gives the clean one's atoms, or a message that names the cause."""

import datetime
import gzip
import io
import sqlite3
import zipfile
from decimal import Decimal

import duckdb
import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

from psllite import Store
from psllite._util.diagnostics import collect
from psllite.errors import DataError, LimitError, OptionError
from psllite.store import read_folder
from psllite.tables import files

PIPES = [("well", "tank", 0.9), ("tank", "pond", 0.25)]


@pytest.fixture
def read(tmp_path):
    def read(data, arity=2, *, numeric=False, name="t.csv", **options):
        if isinstance(data, str | bytes):
            (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
            data = tmp_path / name
        store = Store()
        store.declare("P", arity, numeric=numeric)
        with collect(hold=True) as said:
            store.observe("P", data, **options)
        return list(store.rows("P")), [(one.code, one.place.line) for one in said]

    return read


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('"well",\xa0"tank",\xa00.9\n"tank",\xa0"pond",\xa00.25\n', []),
        ("value,source,target\n0.9,well,tank\n0.25,tank,pond\n", []),
        ("a,Score,b\nwell,0.9,tank\ntank,0.25,pond\n", []),
        ("source,,target,value\nwell,,tank,0.9\ntank,,pond,0.25\n", []),
        ("well,,tank,0.9\ntank,,pond,0.25\n", []),
        ("```csv\nwell,tank,０．９\ntank,pond,0.25\n```\n", []),
        ("Pipes,,Flow\nsource,target,value\nwell,tank,0.9\ntank,pond,0.25\n", []),
        ("value,target,source\n0.9,tank,well\n0.25,pond,tank\n", [("column-order", 0)]),
        ("a,b,value,note\nwell,tank,0.9,old\ntank,pond,0.25,\n", [("column-left-out", 0)]),
        ("a,b,value\nwell,tank,0.9\ntank,pond,0.25\nTotal,,1.15\n", [("total-row", 4)]),
        ("a,b,value,note\nwell,tank,0.9,\ntank,pond,0.25,\n", []),
        ("0,1,2\nwell,tank,0.9\ntank,pond,0.25\n", []),
    ],
)
def test_the_clean_result(read, text, said):
    assert read(text) == (PIPES, said)


@pytest.mark.parametrize(
    ("data", "rows", "said"),
    [
        ("doc1,movies\ndoc2,books\ndoc3,music\n", 3, ("possible-header", 1)),
        ("author,paper\nann,essay\n", 1, ("header-left-out", 1)),
        ("user,movie\n,Up\n102,Alien\n103,Up\n", 3, ("empty-argument", 2)),
        ("well\t9.00e-01\ntank\t4.50e-01\n", 2, ("values-as-argument", 0)),
        ("well,90%\ntank,45%\n", 2, ("values-as-argument", 0)),
        ("user,score\nu1,1\nu2,0\n", 2, ("values-as-argument", 0)),
        ("u1,0.9,1\nu2,0.4,0\n", 2, ("values-as-argument", 0)),
        ([("a", "b", 0.7), ("b", 1), ("c", "d", 0.2)], 3, ("values-as-argument", 0)),
        ([(1, 2, 0.7), (2, 0.9)], 2, ("values-as-argument", 0)),
        ("target,source\n1,2\n3,4\n", 2, ("column-order", 0)),
        ("well,tank,1\nTANK,pond,1\nmill,tank,1\n", 3, ("respelt-constant", 2)),
        ("1,2\n3,#REF!\n", 2, ("inexact-ids", 2)),
        ("a,b,1\nŁódź,c,1\n".encode("cp1250"), 2, ("assumed-encoding", 2)),
    ],
)
def test_a_warning_names_the_cause_and_its_line(read, data, rows, said):
    found, warnings = read(data)
    assert (len(found), warnings) == (rows, [said])


@pytest.mark.parametrize("cell", ["NA", "NaN", "#DIV/0!", "#VALUE!", "#N/A", "Err:502"])
def test_a_missing_first_value_is_not_blamed_on_a_header(read, cell):
    with pytest.raises(DataError, match=r"t\.csv:1: the value") as caught:
        read(f"well,mill,{cell}\ntank,pond,0.5\n")
    assert "header" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("source,target,built\nwell,tank,1998\n", "remove or reorder columns"),
        ("a\tb\t0.9\nb\tc\t0.9\nTotal\t\t1.8\n", "row of totals"),
    ],
)
def test_a_refusal_names_the_cause(read, text, message):
    with pytest.raises(DataError, match=message):
        read(text)


def test_two_files_of_one_predicate_with_their_columns_in_another_order(tmp_path):
    (tmp_path / "p_obs.csv").write_text("user,film,score\n1,Up,1\n")
    (tmp_path / "p_truth.csv.gz").write_bytes(gzip.compress(b"film,user,score\nUp,2,1\n"))
    with collect(hold=True) as said:
        read_folder(tmp_path, {"P": 2})
    assert [one.code for one in said] == ["column-order"]


@pytest.mark.parametrize(
    ("cells", "options", "numbers"),
    [
        (["1,234.5", "1 500", "−3"], {}, [1234.5, 1500, -3]),
        (["1.234", "12,5"], {}, [1234, 12.5]),
        (["1,234", "2,000,000"], {}, [1234, 2e6]),
        (["1.234", "7"], {}, [1.234, 7]),
        (["1,234", "7"], {"decimal": "."}, [1234, 7]),
        (["1.234", "7"], {"decimal": ","}, [1234, 7]),
    ],
)
def test_amounts(read, cells, options, numbers):
    text = "".join(f"i{n};{cell}\n" for n, cell in enumerate(cells))
    for name in ("t.csv", "t.txt"):
        rows, _ = read(text, 1, numeric=True, name=name, **options)
        assert [row[1] for row in rows] == numbers


def test_a_comma_that_may_mark_thousands(read):
    with pytest.raises(DataError, match=r"csv:2: .*may mark thousands"):
        read("a\t7\nb\t1,500\n", 1, numeric=True)


def test_rounding_just_past_the_ends(read):
    rows = [("a", np.nextafter(1, 2)), ("b", -1e-17), ("c", np.float32(1) + np.float32(2**-23))]
    assert read(rows, 1)[0] == [("a", 1), ("b", 0), ("c", 1)]
    with pytest.raises(DataError, match=r"1\.0001"):
        read([("a", 1.0001)], 1)


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (datetime.date(2024, 3, 1), "2024-03-01"),
        (pd.Timestamp("2024-03-01"), "2024-03-01"),
        (pd.Timestamp("2024-03-01 12:30"), "2024-03-01 12:30:00"),
        (pd.Timestamp("2024-03-01 12:30", tz="UTC"), "2024-03-01 12:30:00+00:00"),
        (Decimal("12.50"), "12.50"),
    ],
)
def test_frame_csv_and_parquet_agree(read, cell, text):
    frame = pd.DataFrame({"shop": ["north"], "detail": [cell], "value": [0.5]}).set_index("shop")
    for data in (frame, frame.to_csv(), frame.to_parquet(), pl.from_pandas(frame.reset_index())):
        assert read(data) == ([("north", text, 0.5)], [])


def test_a_named_range_index_is_in_the_parquet_file(read):
    frame = pd.DataFrame({"value": [0.5, 0.25]}).rename_axis("id")
    assert read(frame.to_parquet(), 1)[0] == read(frame, 1)[0] == [(0, 0.5), (1, 0.25)]


def test_integers_of_128_bits(read):
    frame = pl.DataFrame({"id": pl.Series([2**100], dtype=pl.Int128)})
    query = duckdb.sql(f"select {2**100}::hugeint")
    assert read(frame, 1)[0] == read(query, 1)[0] == [(2**100, 1)]


def test_tuples_as_nodes_are_the_same_constants_everywhere(read):
    graph = nx.DiGraph([((0, 0), (0, 1))])
    assert read(graph)[0] == read(graph.edges)[0] == [("(0, 0)", "(0, 1)", 1)]
    assert read(graph.nodes, 1)[0] == [("(0, 0)", 1), ("(0, 1)", 1)]


def test_sheets(read):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Pipes")
    for row in [[], [None, "source", "target", "value"], *([None, *row] for row in PIPES)]:
        sheet.append(row)
    book.save(file)
    assert read(file.getvalue()) == (PIPES, [("several-sheets", 0)])
    assert read(file.getvalue(), sheet="Pipes") == (PIPES, [])
    with pytest.raises(OptionError, match="did you mean Pipes"):
        read(file.getvalue(), sheet="Pipe")
    with pytest.raises(DataError, match="cannot be read as a workbook"):
        read(file.getvalue()[:-30])


def test_limits_hold_after_unpacking(read, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 1000)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", " " * 1001)
    for data in (gzip.compress(b"a" * 1001), packed.getvalue(), io.StringIO("a" * 1001)):
        with pytest.raises(LimitError, match="1,000 bytes"):
            read(data, 1)


@pytest.mark.parametrize(
    ("data", "name", "error", "message"),
    [
        (gzip.compress(b"a,b\n")[:-5], "t.gz", DataError, "damaged gzip"),
        ('["a", "b"]\n\n["c", }\n', "t.jsonl", DataError, r"jsonl:3: this is not JSON"),
        ('["a", "b"]\n\n["c", null]\n', "t.jsonl", DataError, r"jsonl:3: argument 2"),
        ("[" * 100_000, "t.jsonl", LimitError, "nested too deeply"),
        (sqlite3.connect(":memory:").cursor(), "", DataError, "execute a query"),
        (io.TextIOWrapper(io.BytesIO(b"\xe9"), "utf-8"), "", DataError, "cannot read P"),
    ],
    ids=range(6),
)
def test_sources_that_cannot_be_read(read, data, name, error, message):
    with pytest.raises(error, match=message):
        read(data, name=name)
