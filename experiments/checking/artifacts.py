"""Pairing the artifacts of two records.

Files are compared by digest. Two files that differ are then read, to find which values differ.
"""

import csv
import gzip
import io
import json
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePath
from typing import Any

import numpy as np

from experiments.checking.pairs import Digest, Lack, Pair, Part, Place, as_data, pairs_in
from experiments.checking.printed import noise_in, numbers_in, words_of
from experiments.config.values import parse_scalar
from experiments.models.files import ESTIMATOR_ARRAY, ESTIMATOR_FILE
from experiments.models.saved import FORMAT_WITHOUT_LEAF_WEIGHTS, MODEL_FILE, SavedModel
from experiments.probe.artifacts import artifact_file_name
from experiments.store.files import md5_of
from experiments.store.predictions import PREDICTIONS_FILE, Predictions
from experiments.store.records import DamagedRecord, Record
from mlcore.errors import InputError

MOST_BYTES_READ = 2**28  # a larger file is compared only by its digest
MOST_TEXT_BYTES_READ = 2**24  # reading the numbers in a text is slow
_ZIP_SIGNATURE = b"PK\x03\x04"  # many kinds of checkpoint are zip files by another name
# A picture's bytes depend on when it was made, or on the library that drew it.
PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".svg", ".pdf", ".eps", ".mp4", ".html")


def artifact_pairs(old: Record, new: Record) -> Iterator[Pair]:
    # MongoDB keeps an artifact's name as given, while a run folder makes it a valid file name.
    old_names = {artifact_file_name(name): name for name in old.artifacts}
    distinct_names = dict.fromkeys([*old_names, *new.artifacts])
    for name in distinct_names:
        place = Place(Part.ARTIFACT, (name,))
        was = _digest(old, old_names.get(name))
        now = _digest(new, name if name in new.artifacts else None)
        whole_files = Pair(place, was, now)
        is_in_both = Lack.ABSENT not in (was, now)
        if was == now or not is_in_both or is_a_picture(place):
            yield whole_files
        else:
            yield from _pairs_inside(whole_files, old, old_names[name], new)


def differing_files(old: Record, new: Record) -> list[str]:
    """The files that both runs wrote in their working folders, with different contents.

    Artifacts are left out.
    """
    if old.footprint is None:
        return []
    names = []
    for path in old.footprint.written:
        kept_as = str(old.footprint.kept_as(path))
        was = _digest(old, kept_as)
        now = _digest(new, kept_as)
        is_an_artifact = PurePath(path).name in old.artifacts
        is_in_both = Lack.ABSENT not in (was, now)
        if is_in_both and was != now and not is_an_artifact:
            names.append(old.footprint.short(path))
    return names


def is_a_picture(place: Place) -> bool:
    return place.part is Part.ARTIFACT and place.name.lower().endswith(PICTURES)


def _digest(record: Record, name: str | None) -> Digest | Lack:
    if name is None:
        return Lack.ABSENT
    try:
        return Digest(record.artifact_digest(name))
    except (DamagedRecord, KeyError):
        return Lack.ABSENT


def _pairs_inside(files: Pair, old: Record, old_name: str, new: Record) -> Iterator[Pair]:
    """Yields the pairs of values inside two files, or `files` itself if they cannot be read."""
    name = files.place.name
    # If a run recorded a data table, these file names stand for our own formats. Otherwise a
    # user's script may have given the same names to files of any format.
    has_data_table = old.data is not None
    if has_data_table and name in (MODEL_FILE, PREDICTIONS_FILE):
        yield from _pairs_in_our_file(files.place, old, new)
        return
    if has_data_table and name == ESTIMATOR_FILE:
        yield from _pairs_in_estimator_file(files, old, new)
        return
    try:
        was = _content(old, old_name)
        now = _content(new, name)
    except Exception:  # zipfile, NumPy, json and csv each have their own ways to fail
        yield files
        return
    yield from pairs_in(files.place, was, now)


def _pairs_in_our_file(place: Place, old: Record, new: Record) -> Iterator[Pair]:
    """Yields the pairs of arrays in the runs' saved models, or in their held-out predictions.

    Comparing arrays is enough: two models with equal arrays predict the same for every row.
    """
    name = place.name
    load = SavedModel.of_run if name == MODEL_FILE else Predictions.of
    is_old_readable = False
    with suppress(InputError):
        is_old_readable = load(old) is not None
    if not is_old_readable:
        yield Pair(place, Lack.UNREADABLE, Digest(new.artifact_digest(name)))
        return
    was = _our_arrays(old.artifact(name))
    now = _our_arrays(new.artifact(name))
    # The format's version may change while the content stays the same, so it is not compared.
    old_format = was["header"].pop("format", None)
    now["header"].pop("format", None)
    if old_format == FORMAT_WITHOUT_LEAF_WEIGHTS and "nodes" in was:
        _drop_leaf_weights(was["nodes"])
        _drop_leaf_weights(now["nodes"])
    yield from pairs_in(place, was, now)


def _pairs_in_estimator_file(files: Pair, old: Record, new: Record) -> Iterator[Pair]:
    """Yields the pairs of arrays in two saved estimators, such as their stored outputs.

    The estimator itself is never loaded here. Its digest gets a pair of its own, which the
    comparison skips: skops writes memory addresses into the bytes, so they differ in every run.
    """
    try:
        was = _our_arrays(old.artifact(ESTIMATOR_FILE))
        now = _our_arrays(new.artifact(ESTIMATOR_FILE))
        was_digest = Digest(md5_of(was.pop(ESTIMATOR_ARRAY).tobytes()))
        now_digest = Digest(md5_of(now.pop(ESTIMATOR_ARRAY).tobytes()))
    except Exception:  # zipfile, NumPy and json each have their own ways to fail
        yield Pair(files.place, Lack.UNREADABLE, files.now)
        return
    yield Pair(files.place.at(ESTIMATOR_ARRAY), was_digest, now_digest)
    yield from pairs_in(files.place, was, now)


def _our_arrays(content: bytes) -> dict[str, Any]:
    arrays = _arrays(content)
    arrays["header"] = json.loads(arrays["header"].tobytes())
    return arrays


def _drop_leaf_weights(nodes: dict[str, np.ndarray]) -> None:
    """Keep only the branches' thresholds. In a leaf, that field holds the leaf's weight."""
    is_branch = nodes["feature"] >= 0
    nodes["threshold"] = nodes["threshold"][is_branch]


def _content(record: Record, name: str) -> Any:
    """A script's artifact as data that can be compared. Raises if the file cannot be parsed."""
    suffix = PurePath(name).suffix.lower()
    if record.artifact_size(name) > MOST_BYTES_READ:
        raise ValueError("it is too large")
    content = record.artifact(name)
    if suffix == ".npy":
        return _by_field(np.load(io.BytesIO(content), allow_pickle=False))
    if suffix == ".npz":
        _refuse_too_large(content)
        return _arrays(content)
    if suffix == ".gz":
        return _digest_of_gzipped(content)
    if content.startswith(_ZIP_SIGNATURE):
        return _digest_of_zipped(content)
    if len(content) > MOST_TEXT_BYTES_READ or b"\0" in content:
        raise ValueError("it is not text, or too long")
    return _text_as_data(content.decode("utf-8-sig"), suffix)


def _digest_of_gzipped(gzipped: bytes) -> Digest:
    """The digest of the unzipped content. The gzip header is left out, since it holds a time."""
    with gzip.open(io.BytesIO(gzipped)) as file:
        content = file.read(MOST_BYTES_READ + 1)
    if len(content) > MOST_BYTES_READ:
        raise ValueError("it is too large")
    return Digest(md5_of(content))


def _digest_of_zipped(zipped: bytes) -> Digest:
    """A digest of the names and contents of a zip file's members, without their times."""
    _refuse_too_large(zipped)
    with zipfile.ZipFile(io.BytesIO(zipped)) as archive:
        members = [(each.filename, md5_of(archive.read(each))) for each in archive.infolist()]
    listing = json.dumps(members)
    return Digest(md5_of(listing.encode()))


def _refuse_too_large(zipped: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(zipped)) as archive:
        unzipped_size = sum(member.file_size for member in archive.infolist())
        if unzipped_size > MOST_BYTES_READ:
            raise ValueError("it is too large")


def _arrays(content: bytes) -> dict[str, Any]:
    with np.load(io.BytesIO(content), allow_pickle=False) as file:
        return {name: _by_field(file[name]) for name in file}


def _by_field(array: np.ndarray) -> np.ndarray | dict[str, np.ndarray]:
    """The array, with at least one dimension. A structured array becomes a dict of its fields."""
    if array.dtype.names is None:
        return np.atleast_1d(array)
    return {field: np.atleast_1d(array[field]) for field in array.dtype.names}


def _text_as_data(text: str, suffix: str) -> Any:
    if suffix == ".json":
        return as_data(json.loads(text))
    if suffix == ".jsonl":
        entries = [json.loads(line) for line in text.splitlines()]
        return as_data(entries)
    if suffix == ".csv":
        return _csv_columns(text)
    words = Digest(md5_of(words_of(text).encode()))
    noise = Digest(md5_of(noise_in(text).encode()))
    return numbers_in(text) | {"its words": words, "its times and paths": noise}


def _csv_columns(text: str) -> dict[str, Any] | list[list[Any]]:
    """A dict of the columns by heading, or a list of the rows if the file has no header."""
    rows = []
    for cells in csv.reader(io.StringIO(text)):
        if cells:
            rows.append([parse_scalar(cell) for cell in cells])
    headings, *body = rows
    are_names = all(isinstance(heading, str) for heading in headings)
    are_distinct = len(set(headings)) == len(headings)
    has_header = are_names and are_distinct
    if not has_header or not body:
        return rows
    columns = [list(column) for column in zip(*body, strict=True)]
    return dict(zip(headings, columns, strict=True))
