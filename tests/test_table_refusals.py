"""A table that cannot be read is refused with its cause."""

import gzip
import zipfile
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from small_tables import small_csv

from experiments.config import table_keys

WITH_UNITS = "a,y\n" + "".join(f"{row} kg,{row % 2}\n" for row in range(30))
TOO_MANY_CLASSES = "x,y\n" + "".join(f"{row % 9},c{row}\n" for row in range(1001))
TOO_MANY_COLUMNS = ",".join(f"c{column}" for column in range(10_001)) + "\n1\n"

# `small_csv({n: text})` is a sound table of 40 rows, with `text` in place of its line n.

# "oops" ends up on line 10, because a quoted cell above it spans two lines.
WITH_STRAY_WORD = small_csv({3: "", 5: '1,"p\nq",0', 9: "oops,p,0"})

# For each fault: the file's text, and what the refusal must say.
BAD_TABLES = {
    "empty": ("", ["is empty"]),
    "only a header": ("a,b,y\n", ["header but no rows"]),
    "one class": ("a,y\n1,x\n2,x\n", ["only one class"]),
    "infinity": (small_csv({7: "inf,p,0"}), ["line 7", "'a'", "infinite"]),
    "overflow": (small_csv({7: "1e999,p,0"}), ["line 7", "infinite"]),
    "stray word": (WITH_STRAY_WORD, ["line 10", "'a'", "'oops'", "categorical="]),
    "two currencies": ("a,y\n$5,0\n€7,1\n", ["line 2", "not a plain number"]),
    "doubtful comma": ("a;y\n1,234;0\n2,500;1\n", ["line 2", "decimal="]),
    "long row": (small_csv({8: "1,5,p,0"}), ["line 8", "4 cells", "sep="]),
    "open quote": (small_csv({8: '1,p,"0'}), ["line 8", "quote"]),
    "two stray quotes": (small_csv({8: '1,",0', 20: '1,",0'}), ["line 8", "down to line 20"]),
    "units": (WITH_UNITS, ["line 2", "'0 kg'", "units"]),
    "repeated name": (small_csv(header="a,a,y"), ["2 columns named 'a'"]),
    "second header": ("X1,X2,X3\n" + small_csv(), ["second header", "skip_rows=1"]),
    "not UTF-8": (small_csv({2: "1,\udce9,0"}), ["encoding="]),  # written as the byte 0xE9
    "too many classes": (TOO_MANY_CLASSES, ["1,001 classes", "1,000"]),
    "too many columns": (TOO_MANY_COLUMNS, ["10,001 columns", "10,000"]),
}

# Config keys that are wrong for a sound table, and what the refusal must say.
BAD_KEYS = {
    "n_folds=41": ["n_folds", "40"],
    "drop=a,b": ["drop=[a,b]"],
    "target=z": ["'z'", "a, b, y"],
    "target=None": ["target=", "a, b, y"],
    "target=b task=regression": ["needs numbers"],
    "target=a balanced=True": ["balanced", "classification"],
    "metric=r2": ["r2", "accuracy"],
    "drop=[a,b]": ["no column to learn"],
    "data=.": ["is a folder"],
    "data=absent.csv": ["no file absent.csv"],
    "encoding=rot13": ["encoding"],
}


@pytest.mark.parametrize("fault", BAD_TABLES)
def test_a_bad_table_is_refused_with_its_cause(cli, fault):
    content, causes = BAD_TABLES[fault]
    Path("t.csv").write_bytes(content.encode(errors="surrogateescape"))
    assert cli("forest with data=t.csv target=y").is_refusal(*causes)


@pytest.mark.parametrize("keys", BAD_KEYS)
def test_a_bad_key_is_refused_with_its_cause(cli, keys):
    Path("t.csv").write_text(small_csv())
    assert cli(f"forest with data=t.csv target=y {keys}").is_refusal(*BAD_KEYS[keys])


def test_a_header_of_numbers_is_refused(cli):
    Path("t.csv").write_text(small_csv(header="0.5,1.5,0"))
    assert cli("forest with data=t.csv target=-1").is_refusal("header=False")


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.csv.gz"])
def test_a_damaged_file_is_refused(cli, name):
    Path(name).write_text(small_csv())  # plain CSV, which the suffix does not match
    assert cli(f"forest with data={name} target=y").is_refusal(f"cannot read {name}")


def test_a_zip_of_two_tables_is_refused(cli):
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.writestr("train.csv", "")
        archive.writestr("test.csv", "")
    assert cli("forest with data=t.zip target=y").is_refusal("one table", "train.csv, test.csv")


def test_a_small_file_that_unpacks_beyond_the_limit_is_refused_unparsed(cli, monkeypatch):
    Path("line.gz").write_bytes(gzip.compress(b"x" * 10**7))
    with zipfile.ZipFile("rows.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("rows.csv", "1,2\n" * 10**6)
    long_texts = pa.table({"x": ["x" * 20_000] * 100, "y": [0, 1] * 50})
    parquet.write_table(long_texts, "long.parquet", compression="zstd")

    monkeypatch.setattr(table_keys, "MAX_BYTES", 10**6)
    monkeypatch.setattr(pd, "read_csv", None)  # so that any parsing fails
    for name in ("line.gz", "rows.zip", "long.parquet"):
        assert cli(f"forest with data={name} target=y").is_refusal("the limit")
