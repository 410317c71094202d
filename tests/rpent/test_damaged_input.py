"""Whatever bytes come, a decoder gives a value or a BadInput, and spends little on a bomb."""

import io
import json
import pickle
import struct
import tracemalloc
import zlib
from pathlib import Path

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rpent.arguments import as_json
from rpent.errors import BadInput
from rpent.files import jsonfiles
from rpent.files.input_limits import MAX_CONFIG_CHARS, MAX_DEPTH, MAX_FILE_BYTES, MAX_VALUES, MIB
from tests.support.decoders import DECODERS, try_decoding

edits = st.lists(
    st.tuples(st.integers(0, 999), st.integers(0, 4), st.binary(max_size=4)), min_size=1, max_size=3
)


@pytest.mark.parametrize("name", DECODERS)
def test_the_messages_that_get_damaged_are_sound(name):
    decode, messages = DECODERS[name]
    assert all(decode(message) is not None for message in messages)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", DECODERS)
@settings(max_examples=100)
@given(st.integers(0, 3), edits)
def test_a_damaged_message_raises_only_bad_input(name, choice, edits):
    messages = DECODERS[name][1]
    message = bytearray(messages[choice % len(messages)])
    for place, cut, put in edits:
        start = place % len(message)
        message[start : start + cut] = put
    try_decoding(name, bytes(message))


def nested(depth):
    return b"[" * (depth - 1) + b"[]" + b"]" * (depth - 1)


DEEP = {
    "json": nested,
    "recipe": lambda depth: b'{"action": "a", "b": ' + nested(depth - 1) + b"}",
    "yaml": lambda depth: b"a: " + nested(depth - 1).replace(b"[]", b"[0]"),
    "toml": lambda depth: b"a = " + nested(depth - 1),
    "pickle": lambda depth: pickle.EMPTY_LIST * depth + pickle.APPEND * (depth - 1) + pickle.STOP,
    "openpi": lambda depth: b"\x91" * (depth - 1) + b"\x90",
}


@pytest.mark.parametrize("name", DEEP)
def test_nesting_is_read_up_to_the_limit_and_no_further(name):
    decode = DECODERS[name][0]
    assert decode(DEEP[name](MAX_DEPTH))
    with pytest.raises(BadInput, match=f"nested more than {MAX_DEPTH} deep"):
        decode(DEEP[name](MAX_DEPTH + 1))
    with pytest.raises(BadInput):
        decode(DEEP[name](20_000))


def aliases(item):
    lines = [f"a{n + 1}: &a{n + 1} {item.replace('*', f'*a{n}')}" for n in range(200)]
    return "\n".join(["a0: &a0 {k: v}", *lines]).encode()


def keyed(opcodes):
    return pickle.EMPTY_DICT + pickle.EMPTY_TUPLE + opcodes + b"N" + pickle.SETITEM + pickle.STOP


def npy(shape):
    file = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    return msgpack.packb({"__ndarray_class__": True, "as_npy": file.getvalue()})


def png_header(side):
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0), b"IDAT"]
    framed = (struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


EMPTY_ROWS = b'{"__ndarray__": "", "dtype": "uint8", "shape": [1000000000, 0]}'
BOMBS = {
    "empty rows": ("json", lambda: EMPTY_ROWS, "more than 4,000,000 values"),
    "many values": ("json", lambda: b"[" + b"[]," * (MAX_VALUES // 2) + b"0]", "4,000,000 values"),
    "long number": ("json", lambda: b"9" * MIB, "digits"),
    "doubling key": ("pickle", lambda: keyed(b"q\0h\0\x86" * 80), "a key holds more"),
    "deep key": ("pickle", lambda: keyed(pickle.TUPLE1 * 20_000), "a key holds more"),
    "long integer": ("pickle", lambda: pickle.dumps(1 << MIB), "LONG4"),
    "frame length": ("frame", lambda: b"\xff" * 4, "the limit is 64 MiB"),
    "list lengths": ("openpi", lambda: b"\xdd\0\x08\0\0" * 500 + bytes(MIB), "OutOfData"),
    "npy shape": ("rldx", lambda: npy((2**27,)), "cannot reshape"),
    "pixels": ("image", lambda: png_header(9000), "pixels"),
    "blank lines": ("recipe", lambda: b"\n" * (MAX_VALUES + 1), "lines and values"),
    "long argument": ("recipe", lambda: b'{"a": %s}' % (b"9" * MIB), "line 1.*digits"),
    "doubling aliases": ("yaml", lambda: aliases("[*, *]"), "more than 100,000 values"),
    "doubling merges": ("yaml", lambda: aliases("{<<: [*, *]}"), "more than 100,000 values"),
    "deepening aliases": ("yaml", lambda: aliases("[*]"), "nested more"),
    "alias in itself": ("note", lambda: b"---\na: &a [*a]\n---", "inside what it names"),
    "long yaml": ("yaml", lambda: b"#" * (MAX_CONFIG_CHARS + 1), "larger than 4 MiB"),
    "long toml": ("toml", lambda: b"#" * (MAX_CONFIG_CHARS + 1), "larger than 4 MiB"),
    "dotted key": ("toml", lambda: b"a." * 20_000 + b"a = 1", "nested more"),
}


@pytest.mark.parametrize("case", BOMBS)
def test_a_bomb_is_refused_before_the_memory_is_spent(case):
    name, make, why = BOMBS[case]
    message = make()
    tracemalloc.start()
    try:
        with pytest.raises(BadInput, match=why):
            DECODERS[name][0](message)
        assert tracemalloc.get_traced_memory()[1] < 20 * MIB
    finally:
        tracemalloc.stop()


def test_a_huge_file_is_refused_unread(tmp_path):
    with (path := tmp_path / "video.jsonl").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(BadInput, match=r"video\.jsonl is larger than 256 MiB"):
        jsonfiles.read_text(path)


def test_a_line_with_no_end_is_given_up(monkeypatch):
    monkeypatch.setattr(jsonfiles, "MAX_FILE_BYTES", 2 * MIB)
    with pytest.raises(BadInput, match="larger than 2 MiB"):
        jsonfiles.read_text(Path("/dev/zero"))


def test_a_log_opens_whatever_an_agent_had_sent(tmp_path):
    refusal = {"event": "refusal", "arguments": json.loads(nested(2 * MAX_DEPTH))}
    jsonfiles.append_line(path := tmp_path / "events.jsonl", refusal)
    assert list(jsonfiles.read_lines(path, may_be_torn=True)) == [(1, refusal)]


def test_a_deep_argument_that_came_as_text_stays_text():
    assert as_json(text := nested(20_000).decode()) == text
