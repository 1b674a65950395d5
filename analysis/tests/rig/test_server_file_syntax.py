"""Properties of the readers of a server's own files: redis.conf, the ACL file and the head of a snapshot."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from respmeter.errors import UsageError
from respmeter.rig.preflight.server_files import snapshot
from respmeter.rig.preflight.server_files.conf_syntax import read_acl_file, read_conf

WORDS = st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")), max_size=4)
PIECES = [*(bytes([byte]) for byte in b" \t\r\n\"'\\#*[\0\xa0\xff"), b"\\x00", b"\\xff", b"\xef\xbb\xbf", b"a" * 300]
LINES = st.tuples(
    st.sampled_from([b"", b"hz ", b"user ", b"dir ", b"include ", b"loadmodule ", b"aclfile "]),
    st.lists(st.sampled_from([*PIECES, b"file"]), max_size=5).map(b"".join),
).map(b"".join)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("server") / "file"


@given(words=WORDS, ending=st.sampled_from(["\n", "\r\n", ""]))
def test_words_that_redis_quoted_are_read_back_whole(file, words, ending):
    """CONFIG REWRITE puts a backslash before a quote or a backslash, and writes what is not printable as hex."""

    def escaped(byte):
        return "\\" * (byte in b'"\\') + chr(byte) if 32 <= byte < 127 else f"\\x{byte:02x}"

    quoted = (f'"{"".join(map(escaped, word.encode()))}"' for word in words)
    file.write_bytes((" ".join(["Requirepass", *quoted]) + ending).encode())
    assert [(found.name, list(found.words)) for found in read_conf(file)] == [("requirepass", words)]


@pytest.mark.parametrize("read", [read_conf, read_acl_file])
@given(lines=st.lists(LINES, max_size=3))
def test_any_text_gives_directives_that_can_be_passed_on_or_a_refusal_that_names_the_place(file, read, lines):
    file.write_bytes(b"\n".join(lines))
    try:
        told = [directive.place for directive in read(file) if "\0" not in "".join(directive.words)]
        assert len(told) == len(list(read(file)))
    except UsageError as error:
        told = [str(error)]
    assert all(str(file.parent) in text for text in told)


@given(used=st.integers(0, 2**50), before=st.binary(max_size=30), after=st.binary(max_size=30))
def test_a_snapshots_memory_is_read_in_either_encoding_whatever_surrounds_it(file, used, before, after):
    value = b"\xc2" + used.to_bytes(4, "little") if used < 2**31 else b"%c%d" % (len(str(used)), used)
    file.write_bytes(b"REDIS0011" + before + b"\xfa\x08used-mem" + value + b"\xfa" + after)
    assert snapshot.inspect(file).memory_bytes == used


@given(head=st.sampled_from([b"", b"REDIS0011", b"VALKEY080\xfa\x0avalkey-ver"]), rest=st.binary())
def test_any_bytes_are_a_snapshot_of_their_size_or_are_refused(file, head, rest):
    file.write_bytes(head + rest)
    with suppress(UsageError):
        assert snapshot.inspect(file).file_bytes == len(head + rest)
