import codecs
import gzip
import unicodedata

import pytest

from psllite._util.diagnostics import collect
from psllite._util.text import read_text
from psllite.errors import DataError, LimitError, OptionError

TEXT = "José Muñoz\n“Zürich” € 5\n"


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_encodings_and_line_ends(tmp_path, encoding, end):
    (tmp_path / "a").write_bytes(TEXT.replace("\n", end).encode(encoding))
    with collect(hold=True) as said:
        assert read_text(tmp_path / "a") == TEXT
    assert [(one.code, one.place.line) for one in said] == [("assumed-encoding", 1)] * (
        encoding == "cp1252"
    )


def test_accents_are_composed_and_joined_files_lose_their_marks(tmp_path):
    (tmp_path / "a").write_bytes(
        (codecs.BOM_UTF8 + unicodedata.normalize("NFD", TEXT).encode()) * 2
    )
    assert read_text(tmp_path / "a") == TEXT * 2


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Łucja\t0.9\nMałgorzata\t0.8\nŻaneta\t0.3\n", "cp1250"),
        ("ann\tbob\t0.9\nnaïve\tcid\t0.5\ncid\tdan\t1\n", "cp1252"),
        ("Анна\t0.9\nБорис\t0.8\nВера\t0.3\n", "cp1251"),
        ("北京\t0.9\n上海\t0.8\n中国人民大学\t0.3\n", "gbk"),
    ],
)
def test_the_encodings_of_other_languages(tmp_path, text, encoding):
    (tmp_path / "a").write_bytes(text.encode(encoding))
    with collect(hold=True):
        assert read_text(tmp_path / "a") == text


def test_a_named_encoding(tmp_path):
    (tmp_path / "a").write_bytes("Привет".encode("cp1251"))
    assert read_text(tmp_path / "a", encoding="cp1251") == "Привет"
    with pytest.raises(OptionError, match="unknown encoding"):
        read_text(tmp_path / "a", encoding="klingon")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\xff\xfea\0\n\0\0\xd8", "option encoding"),
        (b"PK\x03\x04" + bytes(range(99)), "zip"),
        (gzip.compress(str(list(range(999))).encode(), mtime=0), "gzip"),
        (b"some text, then\0 more of it", "zero byte"),
    ],
)
def test_what_is_not_text_is_refused(tmp_path, content, message):
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(DataError, match=message):
        read_text(tmp_path / "a")


def test_missing_files_folders_and_the_size_limit(tmp_path):
    (tmp_path / "friends.txt").write_text("0123456789")
    with pytest.raises(DataError, match=r"no such file; did you mean friends\.txt"):
        read_text(tmp_path / "freinds.txt")
    with pytest.raises(DataError, match="cannot read"):
        read_text(tmp_path)
    assert read_text(tmp_path / "friends.txt", limit=10) == "0123456789"
    with pytest.raises(LimitError, match="limit of 9 bytes"):
        read_text(tmp_path / "friends.txt", limit=9)


def test_accents_can_be_left_as_written_and_an_end_mark_is_dropped(tmp_path):
    (tmp_path / "a").write_bytes("Jose\u0301\r\n\x1a".encode())
    assert read_text(tmp_path / "a", compose=False) == "Jose\u0301\n"


@pytest.mark.parametrize("name", ["José", "Анна", "北京", "Zürich Åre Łódź"])
@pytest.mark.parametrize("stray", [b"\x92", b"\xe9", b"\xa0", b"\xe2\x80"])
@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_a_stray_byte_in_utf8_is_refused_with_its_place(tmp_path, name, stray, end):
    (tmp_path / "a").write_bytes(name.encode() + end + b"it" + stray + b"s" + end)
    with pytest.raises(DataError, match="a:2:3: this is not UTF-8 text, after 'it'"):
        read_text(tmp_path / "a")
