"""Reading NumPy's arrays and pandas' tables as jsonpickle stores them.

These functions raise an exception for anything that they cannot read.
"""

import base64
import io
import json
import math
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

# Without these limits, a few compressed bytes in a record could fill the memory when unpacked.
MOST_VALUES = 2**24
MOST_BYTES = 8 * MOST_VALUES

_PLAIN_KINDS = "biufU"  # NumPy's letters for booleans, numbers and text

Pickled = dict[str, Any]
Unpickle = Callable[[Any], Any]  # for the values that an array or a table holds


def decoded_array(pickled: Pickled, unpickle: Unpickle) -> Any:
    """A pickled NumPy or pandas object as plain data.

    An array or an index becomes a list, and a series becomes a dict by label. A frame becomes a
    dict with the keys `index`, `columns` and `data`.
    """
    package, *_, class_name = pickled["py/object"].split(".")
    if package == "numpy":
        return _array_values(pickled, unpickle)
    if class_name == "Series":
        return _series(pickled, unpickle)
    if class_name == "DataFrame":
        return _frame(pickled, unpickle)
    return unpickle(json.loads(_text_in(pickled)))  # an index


def _array_values(pickled: Pickled, unpickle: Unpickle) -> Any:
    # A small array's values are written out. Those of a large array are zipped into one string.
    is_written_out = "values" in pickled and not isinstance(pickled["values"], str)
    if is_written_out:
        return unpickle(pickled["values"])
    if pickled["dtype"] == "object":
        values_as_json = _unzipped(pickled["values"])
        return unpickle(json.loads(values_as_json))
    return _array(pickled).tolist()


def _array(pickled: Pickled) -> np.ndarray:
    byte_order = pickled.get("byteorder", "|")  # "|" leaves the byte order as it is
    dtype = np.dtype(pickled["dtype"]).newbyteorder(byte_order)
    order = pickled.get("order", "C")  # by rows ("C") or by columns ("F")
    if dtype.kind not in _PLAIN_KINDS:  # for objects, NumPy would use the stored bytes as pointers
        raise ValueError(f"{dtype} is not a plain type")
    if isinstance(pickled.get("values"), list):
        return np.array(pickled["values"], dtype, order=order)

    shape = pickled["shape"]
    # A size of 0 counts as 1, since the shape (n, 0) still becomes n lists.
    n_values = math.prod(max(1, size) for size in shape)
    if n_values > MOST_VALUES:
        raise ValueError("the array is too large")
    if "base" not in pickled:
        return np.ndarray(shape, dtype, _unzipped(pickled["values"]), order=order)
    # The array is a view into the memory of another array, its base.
    memory = _array(pickled["base"]).tobytes(order="A")
    offset = pickled.get("offset", 0)
    return np.ndarray(shape, dtype, memory, offset=offset, strides=pickled.get("strides"))


def _series(pickled: Pickled, unpickle: Unpickle) -> dict[str, Any] | list[Any]:
    index = decoded_array(pickled["index"], unpickle)
    values = decoded_array(pickled["values"], unpickle)
    if any(isinstance(label, dict | list) for label in index):
        raise ValueError("the index holds objects")
    by_label = {str(label): value for label, value in zip(index, values, strict=True)}
    has_repeated_labels = len(by_label) < len(values)
    return values if has_repeated_labels else by_label


def _frame(pickled: Pickled, unpickle: Unpickle) -> dict[str, Any]:
    meta = pickled["meta"]
    index = unpickle(json.loads(meta["index"]))
    is_csv = "dtypes" in meta  # as jsonpickle wrote frames before version 3.4
    if is_csv:
        columns, values_by_column = _csv_columns(_text_in(pickled), meta)
    else:
        column_types = dict(meta["dtypes_rle"]).keys()  # stored as pairs of a type and a count
        if "py/jp" in column_types:
            raise ValueError("a column holds pickled objects")
        columns = unpickle(json.loads(meta["columns"]))
        by_name = unpickle(json.loads(_text_in(pickled)))
        values_by_column = [by_name[str(column)] for column in columns]
    rows = [list(row) for row in zip(*values_by_column, strict=True)]
    return {"index": index, "columns": columns, "data": rows}


def _csv_columns(text: str, meta: Pickled) -> tuple[list[Any], list[list[Any]]]:
    """The columns' names, and each column's values."""
    import pandas as pd

    frame = pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False, na_values=[""])
    names = []
    values_by_column = []
    for heading, cells in frame.items():
        if heading in meta["dtypes"]:
            names.append(heading)
            dtype = meta["dtypes"][heading]
        else:  # the column's name is not text, such as the number 0
            names.append(json.loads(heading))
            dtype = meta["dtypes"][f"json://{heading}"]
        if dtype == "bool":
            cells = cells == "True"
        elif dtype.startswith(("float", "int", "uint")):
            cells = cells.to_numpy(object).astype(dtype)
        elif dtype not in ("object", "str"):
            raise ValueError(f"a column holds {dtype}")
        values_by_column.append(cells.tolist())
    return names, values_by_column


def _text_in(pickled: Pickled) -> str:
    """The text of a frame or an index. A long one is stored compressed."""
    is_uncompressed = pickled["txt"]
    if is_uncompressed:
        return pickled["values"]
    return _unzipped(pickled["values"]).decode()


def _unzipped(encoded: str) -> bytes:
    unzipper = zlib.decompressobj()
    content = unzipper.decompress(base64.b64decode(encoded), MOST_BYTES)
    if not unzipper.eof:
        raise ValueError("the content is cut short, or too large")
    return content
