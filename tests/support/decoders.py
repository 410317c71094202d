"""Each decoder as a function of bytes, with messages that it reads: what a fuzzer needs."""

import base64
import contextlib
import io
import pickle
import tempfile
from pathlib import Path

import msgpack
import numpy as np

from bridges.xpolicylab.wire import read_observation
from rpent.errors import BadInput
from rpent.files.input_limits import MAX_REQUEST_BYTES
from rpent.files.tomlfiles import read_toml
from rpent.files.yamlfiles import load_yaml
from rpent.memory.note import format_note, read_note
from rpent.records.frames import jpeg
from rpent.records.recipe import read_recipe
from rpent.rpc import json_codec, pickle_codec
from rpent.rpc.framing import read_frame
from skills.models import msgpack_codec, openpi, png
from skills.models.rldx import zeromq

_ARRAY = np.arange(6, dtype=np.float32).reshape(2, 3)
_CALL = {"method": "step", "args": [_ARRAY, np.int8(3), (1.5, None)], "kwargs": {"é": [True] * 2}}
_PICKLES = [pickle.dumps(_CALL, protocol) for protocol in (3, 4, 5)]
_PICTURE = np.arange(48, dtype=np.uint8).reshape(4, 4, 3)
_OBSERVATION = {
    "instruction": ["stack", "them"],
    "state": {"left_arm_joint_state": [0.0] * 6, "left_ee_joint_state": [1]},
    "vision": {"cam_head": {"color": _PICTURE[:1]}},
}
_YAML = b"a: &x {b: [1e-3, 010, no, 2026-01-02]}\nc: {<<: *x, d: !!float '1'}\ne: |\n  \"\\x41\"\n"
_NOTE = b"---\nscope: suite\nconfidence: probable\nevidence: {cells: a}\nsuite: goal\nregime: lan\n"
_NOTE += b"task_id: 3\ntask_language: Open it\n" + _YAML + b"---\nWords."
_RECIPE = b'# A try\n{"action": "reset"}\n{"action": "move_to", "xyz": [0, 1e-1, "\\u0033"]}\n'


class _Connection(io.BytesIO):
    recv = io.BytesIO.read


def _of_file(read):
    def decode(data):
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(data)
            return read(Path(file.name))

    return decode


def _note_written_back(path):
    note = read_note(path)
    return format_note(note.fields, note.body).encode()


DECODERS = {
    "json": (json_codec.decode, [json_codec.encode(_CALL)]),
    "pickle": (pickle_codec.decode, [*_PICKLES, pickle.dumps({"a": [1, (2.5, "b")]}, 0)]),
    "frame": (
        lambda data: pickle_codec.decode(_frame(data)),
        [len(data).to_bytes(4, "big") + data for data in _PICKLES],
    ),
    "openpi": (
        lambda data: msgpack_codec.decode(data, openpi._unpacked),
        [msgpack.packb({"actions": _ARRAY, 1: [2.5]}, default=openpi._packed)],
    ),
    "rldx": (
        lambda data: msgpack_codec.decode(data, zeromq._unpacked),
        [msgpack.packb([{"action": _ARRAY}, {}], default=zeromq._packed)],
    ),
    "image": (
        lambda data: png.decode(base64.b64encode(data), "image"),
        [base64.b64decode(png.encode(_PICTURE)), jpeg(_PICTURE)],
    ),
    "observation": (
        lambda data: read_observation(json_codec.decode(data)),
        [json_codec.encode(_OBSERVATION)],
    ),
    "recipe": (_of_file(read_recipe), [_RECIPE, _RECIPE.decode().encode("utf-16")]),
    "yaml": (_of_file(load_yaml), [_YAML, b'// c\n{"a":\t[1, {"b": null}]}']),
    "note": (_of_file(_note_written_back), [_NOTE]),
    "toml": (_of_file(read_toml), [b'a = 1\n[b."c"]\nd = [1.5, {e = 2026-01-02}]\n']),
}


def _frame(data):
    """The client and the server both expect the ConnectionError of a frame that ends early."""
    with contextlib.suppress(ConnectionError):
        return read_frame(_Connection(data), MAX_REQUEST_BYTES)
    return b""


def try_decoding(name, data):
    with contextlib.suppress(BadInput):
        DECODERS[name][0](data)
