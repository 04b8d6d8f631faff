"""A value that stock Sacred stored with jsonpickle reads back the same as from our own records."""

import base64
import json
import zlib
from collections import Counter, OrderedDict, defaultdict, namedtuple
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sacred.serializer import flatten

from experiments.config import pickled_arrays
from experiments.config.plain import plain
from experiments.config.unpickling import attributes_of, is_opaque, may_run_code, unpickled

NUMBERS = np.random.default_rng(0).normal(size=40)
Point = namedtuple("Point", "x y")
VALUES = {
    "small array": NUMBERS[:3].copy(),
    "large array": NUMBERS,
    "float32 matrix": NUMBERS.astype("f4").reshape(8, 5),
    "column-major array": np.asfortranarray(np.arange(20).reshape(4, 5)),
    "strided view": NUMBERS[1::2],
    "transposed view": NUMBERS.reshape(8, 5).T,
    "view of a column-major array": np.asfortranarray(NUMBERS.reshape(8, 5))[1:],
    "big-endian array": NUMBERS.astype(">f8"),
    "array of texts": np.array(list("abc" * 7)),
    "array of objects": np.array([1, "a", None] * 7, object),
    "array of booleans": NUMBERS > 0,
    "NumPy number": np.float32(0.1),
    "frame": pd.DataFrame({"b": [1, 2], "a": [0.1 + 0.2, np.nan], "c": ["x", "y"]}),
    "large frame": pd.DataFrame(NUMBERS.reshape(20, 2), index=range(5, 25)),
    "series": pd.Series(NUMBERS, index=range(40, 0, -1)),
    "series with a repeated label": pd.Series([1, 2], index=["a", "a"]),
    "ordered dict": OrderedDict([("b", NUMBERS), (2, (1, 2))]),
    "empty ordered dict": OrderedDict(),
    "counter": Counter("aab"),
    "counter of NumPy pairs": Counter(zip(np.arange(2), np.ones(2), strict=True)),
    "default dict": defaultdict(list, a=[1]),
    "set": {3, 1, 10},
    "frozen set": frozenset(["b", "a"]),
    "named tuple": Point(1, 2.5),
    "keys that are not text": {2: "a", 1.5: "b", None: "c", True: "d", (1, "x"): "e"},
}


@dataclass
class Result:
    loss: float


def stored(value):
    """Return the JSON data that stock Sacred would store for this value."""
    return json.loads(json.dumps(flatten(value), sort_keys=True))


def zipped(content):
    return base64.b64encode(zlib.compress(content)).decode()


@pytest.mark.parametrize("name", VALUES)
def test_a_value_reads_back_as_our_own_records_hold_it(name):
    value = VALUES[name]
    sacreds_record = stored(value)
    from_sacreds_record = plain(unpickled(sacreds_record))
    our_record = plain(value)
    from_our_record = unpickled(our_record)
    assert from_sacreds_record == from_our_record


def test_a_frame_that_an_older_jsonpickle_wrote_as_csv_reads_back():
    index = {"py/object": "pandas.Index", "values": '["u", "v"]', "txt": True}
    # jsonpickle writes a non-string key, such as the column name 0, with the prefix "json://".
    dtypes = {"json://0": "float32", "a": "float64", "ok": "bool", "name": "object"}
    frame = {
        "py/object": "pandas.core.frame.DataFrame",
        "values": "a,0,ok,name\n0.30000000000000004,0.1,True,NA\n,2.0,False,7\n",
        "txt": True,
        "meta": {"dtypes": dtypes, "index": json.dumps(index)},
    }
    assert plain(unpickled(frame)) == {
        "index": ["u", "v"],
        "columns": ["a", 0, "ok", "name"],
        "data": [[0.1 + 0.2, float(np.float32(0.1)), True, "NA"], [None, 2.0, False, "7"]],
    }


def test_a_dataclass_gives_its_attributes():
    assert attributes_of(stored(Result(np.float64(0.5)))) == {"loss": 0.5}


def test_no_code_is_run():
    pickled = {"py/reduce": [{"py/function": "os.mkdir"}, {"py/tuple": ["ran"]}]}
    assert is_opaque(unpickled(pickled))
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    "fields",
    [
        pytest.param({"values": "not base64"}, id="damaged"),
        pytest.param({"dtype": "O"}, id="raw bytes declared as objects"),
        pytest.param({"shape": [len(NUMBERS) + 1]}, id="longer than its bytes"),
        pytest.param({"shape": [10**6, 10**6, 0]}, id="countless empty rows"),
        pytest.param({"values": zipped(bytes(2000))}, id="too many bytes"),
    ],
)
def test_an_array_that_cannot_be_read_safely_stays_opaque(fields, monkeypatch):
    monkeypatch.setattr(pickled_arrays, "MOST_BYTES", 1000)
    altered_array = stored(NUMBERS) | fields
    assert is_opaque(unpickled(altered_array))


# Loading this with jsonpickle would call os.getpid().
CALL = {"py/reduce": [{"py/function": "os.getpid"}, {"py/tuple": []}]}


@pytest.mark.parametrize(
    "value",
    [
        {"py/object": "collections.defaultdict", "default_factory": CALL},
        {"py/object": "numpy.float64", "value": 1, "dtype": CALL},
        {"py/object": "numpy.load", "value": 1},  # a function in place of a class
        {f"json://{json.dumps(CALL)}": 1},  # a call within a key
        [{"py/tuple": [CALL]}],
    ],
)
def test_code_is_found_even_in_the_parts_that_our_unpickling_skips(value):
    assert may_run_code({"key": value})


def test_tuples_sets_and_numpy_numbers_run_no_code():
    assert not may_run_code(stored({"a": (1, {2}), 3: np.float64(1)}))
