"""A relation written in any supported way reads back as itself."""

import csv
import gzip
import io
import json
import sqlite3

import duckdb
import openpyxl
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from psllite import Store
from psllite._util.diagnostics import collect

WORDS = [*"ab7,;|\"# .é%'Ж", "NA", "007", "0.5", "id", "Total"]
CELLS = st.lists(st.sampled_from(WORDS), min_size=1, max_size=3).map(lambda w: f"k{''.join(w)}k")
VALUES = st.sampled_from([0.0, 1.0, 0.25, 1e-7, 1 / 3])
AMOUNTS = st.sampled_from([0.0, -12.5, 1500.0, 2.5e9, 1 / 3])


@st.composite
def relations(draw):
    arity, numeric = draw(st.integers(1, 3)), draw(st.booleans())
    atoms = draw(st.lists(st.tuples(*[CELLS] * arity), min_size=1, max_size=5, unique=True))
    rows = [(*atom, draw(AMOUNTS if numeric else VALUES)) for atom in atoms]
    return [*["first", "second", "third"][:arity], "value"], rows, numeric


def read_back(data, names, numeric, late=False):
    store = Store()
    store.declare("P", None if late else len(names) - 1, numeric=numeric)
    with collect(hold=True):
        store.observe("P", data)
        store.declare("P", len(names) - 1)
    return list(store.rows("P"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("round_trips")


@settings(max_examples=200)
@given(relations(), st.data())
def test_text_files(folder, relation, data):
    names, rows, numeric = relation

    def pick(*choices):
        return data.draw(st.sampled_from(choices))

    separator, mark = pick(*"\t,;|"), pick(".", ",")
    table = [names] + [[*row[:-1], repr(row[-1]).replace(".", mark)] for row in rows]
    table = pick(
        table,
        [["", *row] for row in table],
        [[*row, ""] for row in table],
        [[row[0], "", *row[1:]] for row in table],
        [[row[-1], *row[:-1]] for row in table],
        [[n - 1 if n else "", *row] for n, row in enumerate(table)],
    )
    table = pick([], [["My export"], []], [["# made on Monday"]]) + table + pick([], [[""] * 3])
    text = io.StringIO()
    quoting, end = pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL), pick("\n", "\r\n")
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=end).writerows(table)
    content = text.getvalue().encode(pick("utf-8", "utf-8-sig", "utf-16"))
    path = folder / pick("t.csv", "t.csv.gz")
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    with path.open("rb") as file:
        assert read_back(pick(path, file), names, numeric) == rows


def workbook(names, rows, path):
    book = openpyxl.Workbook()
    for row in [names, *rows]:
        book.active.append(row)
    book.save(path)
    return path


def json_lines(names, rows, path):
    path = path.with_suffix(".jsonl")
    path.write_text("".join(json.dumps(dict(zip(names, row, strict=True))) + "\n" for row in rows))
    return path


def parquet(names, rows, path):
    pd.DataFrame(rows, columns=names).set_index(names[0]).to_parquet(path)
    return path


def cursor(names, rows, _):
    connection = sqlite3.connect(":memory:")
    connection.execute(f"create table t ({', '.join(names)})")
    connection.executemany(f"insert into t values ({', '.join('?' * len(names))})", rows)
    return connection.execute("select * from t")


WRITERS = {
    "workbook": workbook,
    "JSON Lines": json_lines,
    "Parquet": parquet,
    "cursor": cursor,
    "open text": lambda _, rows, __: io.StringIO("\n".join(map(json.dumps, rows))),
    "pandas": lambda names, rows, _: pd.DataFrame(rows, columns=names),
    "Polars": lambda names, rows, _: pl.DataFrame(rows, names, orient="row"),
    "DuckDB": lambda names, rows, _: duckdb.from_df(pd.DataFrame(rows, columns=names)),
}


@pytest.mark.parametrize("form", WRITERS)
@settings(max_examples=8)
@given(relations(), st.booleans())
def test_other_forms(folder, form, relation, late):
    names, rows, numeric = relation
    assert read_back(WRITERS[form](names, rows, folder / "t"), names, numeric, late) == rows
