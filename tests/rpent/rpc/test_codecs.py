import base64
import contextlib
import json
import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from rpent.errors import BadInput
from rpent.rpc import json_codec, pickle_codec

CODECS = pytest.mark.parametrize("codec", [json_codec, pickle_codec], ids=["json", "pickle"])

dtypes = st.one_of(
    arrays.boolean_dtypes(),
    arrays.integer_dtypes(),
    arrays.unsigned_integer_dtypes(),
    arrays.floating_dtypes(),
)
shapes = arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=4)
layouts = st.sampled_from([lambda a: a, lambda a: a.T, lambda a: a[::-2] if a.ndim else a])
leaves = st.one_of(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    st.builds(lambda array, layout: layout(array), arrays.arrays(dtypes, shapes), layouts),
    dtypes.flatmap(arrays.from_dtype),
)
values = st.recursive(
    leaves, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8
)


def assert_same(got, sent):
    if isinstance(sent, dict):
        assert list(got) == list(sent)
        assert_same(list(got.values()), list(sent.values()))
    elif isinstance(sent, list):
        for pair in zip(got, sent, strict=True):
            assert_same(*pair)
    elif isinstance(sent, np.ndarray | np.generic | float):
        assert (np.asarray(got).dtype.name, np.shape(got)) == (
            np.asarray(sent).dtype.name,
            np.shape(sent),
        )
        assert np.array_equal(got, sent, equal_nan=True)
        assert not isinstance(sent, np.ndarray) or got.flags.writeable
    else:
        assert (type(got), got) == (type(sent), sent)


@CODECS
@given(values)
def test_values_survive_the_trip(codec, value):
    assert_same(codec.decode(codec.encode(value)), value)


@pytest.mark.parametrize("protocol", [3, 4, 5])
@given(values)
def test_a_stock_pickler_is_understood(protocol, value):
    assert_same(pickle_codec.decode(pickle.dumps(value, protocol)), value)


def test_a_pickle_from_numpy_1_is_understood():
    array = np.arange(6.0).reshape(2, 3)
    assert_same(pickle_codec.decode(pickle.dumps(array, 3).replace(b"._core", b".core")), array)


def test_json_arrays_have_rpents_form():
    data = base64.b64encode(b"\1\0\2\0\3\0\4\0").decode()
    wire = {"__ndarray__": data, "dtype": "int16", "shape": [2, 2]}
    assert json.loads(json_codec.encode(np.array([[1, 3], [2, 4]], ">i2").T)) == wire
    assert json_codec.decode(json.dumps(wire).encode()).tolist() == [[1, 2], [3, 4]]
    assert type(json_codec.decode(b'{"__npscalar__": 2, "dtype": "float32"}')) is np.float32


@CODECS
@settings(max_examples=300)
@given(values, st.data())
def test_a_damaged_message_raises_only_bad_input(codec, value, data):
    message = bytearray(codec.encode(value))
    with pytest.raises(BadInput):
        codec.decode(codec.encode([value])[:-1])
    for _ in range(data.draw(st.integers(1, 3))):
        message[data.draw(st.integers(0, len(message) - 1))] = data.draw(st.integers(0, 255))
    with contextlib.suppress(BadInput):
        codec.decode(bytes(message))


def test_a_pickle_cannot_run_code(tmp_path):
    class Opener:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    with pytest.raises(BadInput, match="open is not allowed"):
        pickle_codec.decode(pickle.dumps(Opener()))
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    "value",
    [np.array([{}]), np.zeros(1, [("a", "f4")]), np.array(["a"]), np.dtype("f4"), np.ndarray, {1}],
    ids=repr,
)
def test_a_pickle_holds_only_plain_data_and_numbers(value):
    with pytest.raises(BadInput):
        pickle_codec.decode(pickle.dumps(value))


@pytest.mark.parametrize(
    "change", [{"dtype": "object"}, {"dtype": "V8"}, {"shape": [3]}, {"__ndarray__": "?"}]
)
def test_a_wrong_json_array_is_refused(change):
    wire = json.loads(json_codec.encode(np.zeros(1))) | change
    with pytest.raises(BadInput):
        json_codec.decode(json.dumps(wire).encode())


def doubling(times):
    value = []
    for _ in range(times):
        value = [value, value]
    return value


@pytest.mark.parametrize(
    "message",
    [
        pickle.dumps(doubling(40)),
        pickle.NONE + pickle.LONG_BINPUT + (10**7).to_bytes(4, "little") + pickle.STOP,
        pickle.BYTEARRAY8 + (10**8).to_bytes(8, "little") + pickle.STOP,
    ],
    ids=["references", "memo index", "length"],
)
def test_a_small_pickle_cannot_take_much_memory(message):
    tracemalloc.start()
    try:
        with pytest.raises(BadInput):
            pickle_codec.decode(message)
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()
