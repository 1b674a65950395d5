"""A file's text is the same however it was saved."""

import codecs

import pytest

from respmeter.errors import UsageError
from respmeter.text import read_text

MARKS = {"utf-8": b"", "utf-8-sig": b"", "utf-16-le": codecs.BOM_UTF16_LE, "utf-16-be": codecs.BOM_UTF16_BE}


@pytest.fixture
def read(tmp_path):
    def saved(data):
        (tmp_path / "file").write_bytes(data)
        return read_text(tmp_path / "file", 1 << 20, "scenario")

    return saved


@pytest.mark.parametrize("encoding", MARKS)
@pytest.mark.parametrize("word", ["plain", "é", "€", "測試", "\x1b[0m"])
def test_unicode_is_read_exactly_and_without_a_note(read, caplog, encoding, word):
    assert read(MARKS[encoding] + f"a\r\n{word}\rb\n".encode(encoding)) == f"a\n{word}\nb\n"
    assert not caplog.text


@pytest.mark.parametrize("word", ["µ", "1\xa0000", "€"])
def test_what_excel_saves_is_read_with_a_note(read, caplog, word):
    assert read(f"SET;{word}\r\n".encode("cp1252")) == f"SET;{word}\n"
    assert "read as windows-1252" in caplog.text


@pytest.mark.parametrize("encoding", ["shift_jis", "cp1251"])
def test_another_encoding_is_not_misread_in_silence(read, caplog, encoding):
    read("title = 'Жизнь…'".encode(encoding))
    assert "is not UTF-8" in caplog.text


def test_an_empty_file_is_empty_and_a_huge_one_is_refused(read, caplog):
    assert read(b"") == caplog.text == ""
    with pytest.raises(UsageError, match="over 1 MiB"):
        read(bytes(2 << 20))
