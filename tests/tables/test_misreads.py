"""Each table gives the clean one's atoms, or a message that names the cause."""

import datetime
import gzip
import io
import re
import sqlite3
import zipfile
from contextlib import closing
from decimal import Decimal
from itertools import permutations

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
from psllite.tables import sources, workbooks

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
        ("a,b,value,note\nwell,tank,0.9,old\ntank,pond,0.25,\n", []),
        ("a,b,value\nwell,tank,0.9\ntank,pond,0.25\nTotal,,1.15\n", []),
        ("Von,Nach,Fluss\nwell,tank,0.9\ntank,pond,0.25\n", []),
        ("Our pipes in May\nwell,tank,0.9\ntank,pond,0.25\n", []),
        ("a,b,value,note\nwell,tank,0.9,\ntank,pond,0.25,\n", []),
        ("0,1,2\nwell,tank,0.9\ntank,pond,0.25\n", []),
    ],
)
def test_the_clean_result(read, text, said):
    assert read(text) == (PIPES, said)


@pytest.mark.parametrize(
    ("data", "rows", "said"),
    [
        ("well\t9.00e-01\ntank\t4.50e-01\n", 2, ("values-as-argument", 0)),
        ("well,tank,1\nTANK,pond,1\nmill,tank,1\n", 3, ("respelt-constant", 2)),
        ("1\t2\n3\t#REF!\n", 2, ("inexact-ids", 2)),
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
        ("student,course\nann,maths\nbob,maths\nann,art\n", "option header"),
        ("user,movie\n,Up\n102,Alien\n103,Up\n", r"csv:2: argument 1 of P is empty"),
        ("user,movie\nann,Up\nbob,#N/A\n", r"csv:3: argument 2 of P is #N/A"),
        ("well,90%\ntank,45%\n", "looks like values"),
        ("user,score\nu1,1\nu2,0\n", "'score' looks like values"),
        ("u1,0.9,1\nu2,0.4,0\n", "looks like values"),
        ("user,score,film\nu1,1,0\nu2,0,1\n", "could hold the values"),
        ([("a", "b", 0.7), ("b", 1), ("c", "d", 0.2)], "row 2: .*missing argument"),
        ("target,source\n1,2\n3,4\n", "other way round"),
        ("source,target\n1.0,2\n3.0,4\n", "does not match 1"),
        ("1,2\n3,#REF!\n", "csv:2: argument 2 of P is #REF!"),
        ("user,film,stars\nann,Up,n/a\nbob,Up,0.5\n", "csv:2: the value 'n/a'"),
        ("user,film,score\nann,Up,\nbob,Up,1\n", "csv:2: .*nothing in the column 'score'"),
        ("My friends\nann,bob\n", "skip_rows=1"),
        ('a,"\nb,"\n', "not closed"),
        ('a,"5 inch\nb,"6 inch\n', "not closed"),
    ],
)
def test_a_refusal_names_the_cause(read, text, message):
    with pytest.raises(DataError, match=message):
        read(text)


def test_two_files_of_one_predicate_with_their_columns_in_another_order(tmp_path):
    (tmp_path / "p_obs.csv").write_text("user,film,score\n1,Up,1\n")
    (tmp_path / "p_truth.csv.gz").write_bytes(gzip.compress(b"film,user,score\nUp,2,1\n"))
    assert list(read_folder(tmp_path, {"P": 2}).rows("P", "truth")) == [("2", "Up", 1)]


@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize("names", list(permutations(["user", "film", "stars"])))
def test_named_columns_are_matched_across_batches_and_saving(tmp_path, names, declared):
    def batch(user, film, stars):
        return {name: {"user": user, "film": film, "stars": stars}[name] for name in names}

    store = Store()
    store.declare("P", 2 if declared else None)
    store.observe("P", pd.DataFrame({"User": ["ann"], "Film": ["Up"], "Stars": [0.9]}))
    store.observe("P", [batch("bob", "Jaws", 0.2)])
    store.save(tmp_path / "s")
    store = Store.open(tmp_path / "s")
    store.observe("P", pl.DataFrame([batch("cy", "Up", 0.5)]))
    assert list(store.rows("P")) == [("ann", "Up", 0.9), ("bob", "Jaws", 0.2), ("cy", "Up", 0.5)]


def test_columns_that_are_swapped_on_purpose():
    store, edges = Store(), pd.DataFrame({"a": ["x"], "b": ["y"]})
    store.observe("P", edges)
    with pytest.raises(DataError, match=r"matched by name.*columns="):
        store.observe("P", edges[["b", "a"]])
    with pytest.raises(DataError, match="'b' is argument 1 of P here, but was argument 2"):
        store.observe("P", {"b": ["v"], "c": ["w"]})
    store.observe("P", edges, columns=["b", "a"])
    assert list(store.rows("P")) == [("x", "y", 1), ("y", "x", 1)]


@pytest.mark.parametrize("separator", "\t,;")
def test_a_quoted_cell_may_span_lines(read, separator):
    rows = [("ann", '1 High St,\nOslo\n"N"', 0.5), ("bob", "2 Low St\nBergen", 1)]
    text = pd.DataFrame(rows, columns=["name", "home", "score"]).to_csv(sep=separator, index=False)
    assert read(text) == read(text.partition("\n")[2]) == (rows, [])


def test_a_last_row_called_total_is_left_out_only_if_it_is_the_sum(read):
    assert read("brand,score\nShell,0.2\nBP,0.3\nTotal,0.9\n", 1)[0][-1] == ("Total", 0.9)
    assert len(read("tent\t1,500.5\nmap\t5\nTotal\t1,505.5\n", 1, numeric=True)[0]) == 2


def test_amounts_wait_for_the_rules_to_say_that_they_are_numeric():
    store = Store()
    store.observe("Age", {"ann": 34.5, "bob": 0.5})
    with pytest.raises(DataError, match=r"row 1: the value 34\.5 is not a number in"):
        store.declare("Age", 1)
    store.declare("Age", 1, numeric=True)
    store.declare("Age", 1)
    assert store.get("Age", "ann") == 34.5


@pytest.mark.parametrize(
    "name", ["p_obs_2.tsv", "p_obs (1).csv", "p-truth.csv", "p_2_obs.tsv", "p_truth.xls", "p.ods"]
)
def test_a_file_that_is_named_for_a_predicate_is_not_passed_over(tmp_path, name):
    for unread in ("p_obs.json.bak", "p_of_obs.tsv", "p.psl", "README.txt"):
        (tmp_path / unread).touch()
    (tmp_path / "p_obs.json").write_text('[["a", "b"]]')
    assert list(read_folder(tmp_path, {"P": 2}).rows("P")) == [("a", "b", 1)]
    (tmp_path / name).write_text("c\td\n")
    with pytest.raises(DataError, match="is named for"):
        read_folder(tmp_path, {"P": 2})


def test_the_other_tables_of_a_folder_settle_a_doubtful_first_row(tmp_path):
    (tmp_path / "p_obs.csv").write_text("ann,maths\nbob,art\n")
    (tmp_path / "q_obs.csv").write_text("ann\n")
    assert len(list(read_folder(tmp_path, {"P": 2, "Q": 1}).rows("P"))) == 2


def test_a_header_is_known_by_the_names_of_earlier_tables(tmp_path):
    (tmp_path / "p_obs.csv").write_text("student,course,grade\nann,maths,0.5\n")
    (tmp_path / "p_targets.tsv").write_text("course\tstudent\nart\tbob\n")
    assert list(read_folder(tmp_path, {"P": 2}).rows("P", "target")) == [("bob", "art", 1)]


def saved(rows, number_format="General"):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.active["A1"].number_format = number_format
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("number_format", "shown"),
    [("00000", "02134"), ('"ID-"00\\-000', "ID-02-134"), ("000", "2134"), ("#,##0.00", "2134")],
)
def test_a_workbook_gives_codes_as_it_shows_them(read, number_format, shown):
    assert read(saved([[2134, 0.5]], number_format), 1)[0] == [(shown, 0.5)]


@pytest.mark.parametrize(("result", "value"), [("", None), ("0", None), ("0.5", 0.5)])
def test_a_formula_needs_its_result(read, result, value):
    source, file = zipfile.ZipFile(io.BytesIO(saved([["a", "=1/2"]]))), io.BytesIO()
    with zipfile.ZipFile(file, "w") as book:
        for name in source.namelist():
            book.writestr(
                name, re.sub("<v ?/>|<v></v>", f"<v>{result}</v>", source.read(name).decode())
            )
    if value is None:
        with pytest.raises(DataError, match="B1, '=1/2', was never calculated"):
            read(file.getvalue(), 1)
    else:
        assert read(file.getvalue(), 1)[0] == [("a", value)]


def test_a_cursor_of_dicts_that_lost_a_column(read):
    with closing(sqlite3.connect(":memory:")) as database:
        database.row_factory = lambda _, row: {"id": row[1]}
        with pytest.raises(DataError, match="repeat a name"):
            read(database.execute("select 'a' as id, 'b' as id"))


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
        (pd.Timestamp("2024-03-01 12:30", tz="Europe/Paris"), "2024-03-01 12:30:00+01:00"),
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
    with pytest.raises(DataError, match="Sheet, Pipes; say which with the option sheet"):
        read(file.getvalue())
    assert read(file.getvalue(), sheet="Pipes") == (PIPES, [])
    with pytest.raises(OptionError, match="did you mean Pipes"):
        read(file.getvalue(), sheet="Pipe")
    with pytest.raises(DataError, match="cannot be read as a workbook"):
        read(file.getvalue()[:-30])


def test_limits_hold_after_unpacking(read, monkeypatch):
    monkeypatch.setattr(sources, "MAX_FILE_BYTES", 1000)
    monkeypatch.setattr(workbooks, "MAX_FILE_BYTES", 1000)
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
        ('["a", "b"]\n\n["c", }\n', "t.jsonl", DataError, r"jsonl:3:7: this is not JSON"),
        ('["a", "b"]\n\n["c", null]\n', "t.jsonl", DataError, r"jsonl:3: argument 2"),
        ('{"a": {"0": "x"}, "b": {"0": "y"}}', "t.json", DataError, 'orient="records"'),
        ("[" * 100_000, "t.jsonl", LimitError, "nested too deeply"),
        (sqlite3.connect(":memory:").cursor(), "", DataError, "execute a query"),
        (io.TextIOWrapper(io.BytesIO(b"\xe9"), "utf-8"), "", DataError, "cannot read P"),
    ],
    ids=range(7),
)
def test_sources_that_cannot_be_read(read, data, name, error, message):
    with pytest.raises(error, match=message):
        read(data, name=name)


def test_the_numbers_of_a_wide_table_are_those_of_its_frame(tmp_path):
    frame = pd.DataFrame({"nurse": ["ann", "bob"], "ward": [3, None], "pay": [12.5, 1300]})
    (tmp_path / "a.csv").write_text(frame.to_csv(index=False).replace("1300.0", "1300"))
    (tmp_path / "b.csv").write_text("nurse;ward;pay\nann;3;12,5\nbob;;1.300\n")
    for data, options in [(tmp_path / "a.csv", {}), (tmp_path / "b.csv", {"decimal": ","})]:
        store = Store()
        store.table("Staff", data, **options)
        assert list(store.rows("Staff")) == [("ann", "3", "12.5", 1), ("bob", "", "1300", 1)]


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    "rows",
    [
        [("ann", ""), ("bob", "x"), ("cid", ""), ("dan", "")],
        [("ann", ""), ("", "x"), ("cid", "")],
        [("ann", "x", ""), ("", "y", "z"), ("cid", "x", "")],
    ],
)
def test_a_wide_table_whose_cells_are_mostly_empty(tmp_path, separator, rows):
    lines = [["name", "a", "b"][: len(rows[0])], *rows]
    (tmp_path / "t.txt").write_text("\n".join(map(separator.join, lines)))
    store = Store()
    store.table("T", tmp_path / "t.txt")
    assert [row[:-1] for row in store.rows("T")] == rows


@pytest.mark.parametrize(
    ("text", "options", "row"),
    [
        ("a;b\n4.800;12,5", {}, ("4800", "12.5")),
        ("a\tb\n4.800\t12", {"decimal": ","}, ("4800", "12")),
        ('a,b\n"4,800",12.5', {"decimal": "."}, ("4800", "12.5")),
        ("a\tb\n3,4\t12", {}, ("3,4", "12")),
        ("a;b\n4.800;1.5", {}, ("4.800", "1.5")),
    ],
)
def test_the_decimal_mark_of_a_wide_table_holds_for_every_column(tmp_path, text, options, row):
    (tmp_path / "t.csv").write_text(text)
    store = Store()
    store.table("T", tmp_path / "t.csv", **options)
    assert list(store.rows("T")) == [(*row, 1.0)]


def test_a_point_that_may_mark_thousands_in_a_wide_table():
    with pytest.raises(DataError, match="option decimal"):
        Store().table("T", io.StringIO("a\tb\n4.800\t12,5"))


def test_triples_that_start_with_their_tail(read):
    with pytest.raises(DataError, match="other way round"):
        read("tail,relation,head\nbob,parent,ann\n", 3)


def test_a_sheet_is_chosen_in_a_folder_that_has_text_tables_too(tmp_path):
    with pd.ExcelWriter(tmp_path / "p.xlsx") as book:
        pd.DataFrame(["Read me"]).to_excel(book, sheet_name="Notes")
        pd.DataFrame(PIPES).to_excel(book, sheet_name="Pipes", header=False, index=False)
    (tmp_path / "q.txt").write_text("well\n")
    assert list(read_folder(tmp_path, {"P": 2, "Q": 1}, sheet="Pipes").rows("P")) == PIPES


def test_an_empty_cell_in_quotes_is_not_a_constant(read):
    text = pd.DataFrame({"name": ["ann", None, "bob"]}).to_csv(sep="\t", index=False, header=False)
    with pytest.raises(DataError, match="option quoted"):
        read(text, 1, name="t.tsv")


@pytest.mark.parametrize("numeric", [False, True])
def test_a_year_over_the_values_is_not_taken_for_one(read, numeric):
    text = "country,2020\nChad,0.4\nPeru,0.75\n"
    with pytest.raises(DataError, match=r"csv:1: .*option header"):
        read(text, 1, numeric=numeric)
    assert read(text, 1, numeric=numeric, header=True)[0] == [("Chad", 0.4), ("Peru", 0.75)]


def test_years_as_values(read):
    assert read("ann,2020\nbob,1987\n", 1, numeric=True) == ([("ann", 2020), ("bob", 1987)], [])
    assert read("hall,2000\nden,50\n", 1, numeric=True) == ([("hall", 2000), ("den", 50)], [])


def test_whole_numbers_under_labels_are_values(read):
    assert read(pd.Series({"ann": 1, "bob": 0}), 1) == ([("ann", 1), ("bob", 0)], [])
    assert read(pd.Series({"ann": 34}), 1, numeric=True) == ([("ann", 34)], [])


@pytest.mark.parametrize("data", [pd.DataFrame(PIPES).to_dict(), {"a": {"b"}, "b": {"c"}}])
def test_dicts_and_sets_are_not_columns(read, data):
    with pytest.raises(DataError, match="must be lists"):
        read(data)


def test_a_json_mapping_is_not_one_row(read):
    with pytest.raises(DataError, match="no record for each row"):
        read('{"ann": 0.5, "bob": 1}', 1, name="t.json")


@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
def test_a_number_that_a_workbook_stores_has_no_mark_of_thousands(read, options):
    book = saved([["a", 1.234], ["b", "3,5"]])
    assert read(book, 1, numeric=True, **options)[0] == [("a", 1.234), ("b", 3.5)]


def test_a_markdown_table(read):
    text = "| source | target |\n|:---|---:|\n| well | tank |\n| tank | pond |\n"
    rows, store = [("well", "tank", 1), ("tank", "pond", 1)], Store()
    store.table("T", io.StringIO(text))
    assert read(text)[0] == list(store.rows("T")) == rows


def test_a_quote_after_a_backslash_is_not_garbled(read):
    with pytest.raises(DataError, match="csv:2: a quote"):
        read('a,b,1\n"the \\"big\\" one",c,1\n')
    assert read('"C:\\",b,1\n')[0] == [("C:\\", "b", 1)]


def test_a_header_that_comes_again_in_a_wide_table():
    with pytest.raises(DataError, match=":3: this row repeats the header"):
        Store().table("T", io.StringIO("name,age\nann,31\nname,age\nbob,40\n"))
