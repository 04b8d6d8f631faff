"""A bundle: a zipped run store with its data, its packages' versions, and each file's digest.

Its manifest, `_bundle.json`, holds the digests and the place of each data file in the bundle.
"""

import hashlib
import json
import re
import stat
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

from experiments.config.secrets import own_options, url_without_secrets
from experiments.store.digests import digest_of
from experiments.store.files import replacing, scratch_folder
from experiments.store.folders import FolderRecord, FolderStore, stored_name
from experiments.store.ids import nest_of
from experiments.store.lenient import as_mapping
from experiments.store.metrics_file import JOURNAL
from experiments.store.records import RunId
from mlcore.errors import InputError

BUNDLE_FORMAT = 1
MANIFEST = "_bundle.json"
REQUIREMENTS = "requirements.txt"
README = "README.md"
REQUIRED_FILES = (REQUIREMENTS, README)
# Limits on unpacking, since even a small zip file can expand until the disk is full.
MOST_BYTES = 8 * 2**30
MOST_FILES = 500_000

_FILES_BESIDE_RUN_JSON = ("config.json", "info.json", "metrics.json", JOURNAL, "cout.txt")
# A pinned version, such as numpy==2.1.0. Only such lines go into requirements.txt, since pip would
# obey an option or a URL there.
_PIN = re.compile(r"\w[\w.-]*==\d[\w.!+]*")
_BYTES_PER_CHUNK = 2**20


@dataclass
class Bundle:
    store: FolderStore
    digests: dict[str, str]  # each file's SHA-256 at the export, by the file's name in the bundle
    copies: dict[str, dict[str, str]]  # {run id: {a file's original path: its name in the bundle}}
    is_manifest_intact: bool
    # A cache for `path_of`, since many runs ask for the same data file.
    _paths: dict[str, Path] = field(default_factory=dict, init=False)

    def copies_for(self, run_id: RunId) -> dict[str, str]:
        """Where the bundle holds each file that the run needs, by the file's original path."""
        return self.copies.get(str(run_id), {})

    def path_of(self, name: str) -> Path:
        if name in self._paths:
            return self._paths[name]
        path = (self.store.path / name).resolve()
        if not path.is_relative_to(self.store.path.resolve()) or not path.is_file():
            raise InputError(f"the bundle lists {name}, which is not in it")
        self._paths[name] = path
        return path

    def is_altered(self, name: str) -> bool:
        """Whether the file was changed, added or removed after the export."""
        try:
            path = self.path_of(name)
        except InputError:
            was_exported = name in self.digests
            return was_exported
        with open(path, "rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        return digest != self.digests.get(name)


@dataclass(frozen=True)
class Packing:
    """A run, and the files that go with it."""

    record: FolderRecord
    sources: dict[str, Path]  # by their names in the record
    # Data files and modules that are not in the record. Each key is the path that the run opens.
    files: dict[str, Path]
    artifacts: list[str]


def write_bundle(
    path: Path, packings: list[Packing], versions: Mapping[str, str], readme: str
) -> None:
    with replacing(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        writer = _Writer(archive)
        for packing in packings:
            writer.add_run(packing)
        writer.add_text(REQUIREMENTS, _requirements(versions))
        writer.add_text(README, readme)
        writer.add_manifest()


class _Writer:
    """Adds each file to the archive once, and keeps what the manifest will say."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._digests: dict[str, str] = {}
        self._copies: dict[str, dict[str, str]] = {}
        self._names_by_path: dict[Path, str] = {}
        # What `_add_source` has returned, by its arguments.
        self._places_of_sources: dict[tuple[str, str, Path], str] = {}

    def add_text(self, name: str, text: str) -> None:
        self._digests[name] = hashlib.sha256(text.encode()).hexdigest()
        self._archive.writestr(name, text.encode())

    def add_run(self, packing: Packing) -> None:
        record = packing.record
        places_of_sources = dict(record.sources)
        nest = nest_of(record.id)
        for name, file in packing.sources.items():
            places_of_sources[name] = self._add_source(nest, name, file)
        self.add_text(f"{record.id}/run.json", _run_json_to_share(packing, places_of_sources))
        for name in [*_FILES_BESIDE_RUN_JSON, *packing.artifacts]:
            if (record.folder / name).exists():
                self._add_file(f"{record.id}/{name}", record.artifact_path(name))
        copies = {}
        for original_path, file in packing.files.items():
            copies[original_path] = self._add_needed_file(file)
        self._copies[str(record.id)] = copies

    def add_manifest(self) -> None:
        _, text_with_own_digest = _manifest_texts(self._digests, self._copies)
        self._archive.writestr(MANIFEST, text_with_own_digest)

    def _add_source(self, nest: str, name: str, file: Path) -> str:
        """Add a source file, and return its place in the run's store: `_sources/train_MD5.py`.

        `nest` is the path of that store inside the bundle, such as `qmix/3m/`. It is empty for the
        top store.
        """
        key = (nest, name, file)
        if key not in self._places_of_sources:
            md5 = str(digest_of(file))
            self._places_of_sources[key] = f"_sources/{stored_name(name, md5)}"
            self._add_file(nest + self._places_of_sources[key], file)
        return self._places_of_sources[key]

    def _add_needed_file(self, path: Path) -> str:
        """Add a data file or a module, and return its name in the bundle: `_data/1/table.csv`.

        Each file gets a numbered folder, since two files may have the same name.
        """
        if path not in self._names_by_path:
            kind = "_sources" if path.suffix == ".py" else "_data"
            number = len(self._names_by_path) + 1
            self._names_by_path[path] = f"{kind}/{number}/{path.name}"
            self._add_file(self._names_by_path[path], path)
        return self._names_by_path[path]

    def _add_file(self, name: str, path: Path) -> None:
        if name in self._digests:
            return
        digest = hashlib.sha256()
        with open(path, "rb") as file, self._archive.open(name, "w", force_zip64=True) as packed:
            while chunk := file.read(_BYTES_PER_CHUNK):
                digest.update(chunk)
                packed.write(chunk)
        self._digests[name] = digest.hexdigest()


def _manifest_texts(digests: dict[str, str], copies: dict[str, dict[str, str]]) -> tuple[str, str]:
    """The manifest's text in two forms: without the key `own_digest`, and with it.

    `own_digest` is the digest of the first form. Older bundles hold the first form.
    """
    manifest = {"format": BUNDLE_FORMAT, "digests": digests, "copies": copies}
    text = json.dumps(manifest, indent=1)
    manifest["own_digest"] = hashlib.sha256(text.encode()).hexdigest()
    return text, json.dumps(manifest, indent=1)


def _requirements(versions: Mapping[str, str]) -> str:
    pins = sorted(f"{package}=={version}" for package, version in versions.items())
    return "".join(f"{pin}\n" for pin in pins if _PIN.fullmatch(pin))


def _run_json_to_share(packing: Packing, places_of_sources: dict[str, str]) -> str:
    """The text of the run's run.json for a bundle, without passwords.

    Stock Sacred records the command line's options and the git remote. Either may hold a password.
    """
    run = json.loads(packing.record.artifact("run.json"))
    run["artifacts"] = packing.artifacts
    run["experiment"]["sources"] = list(places_of_sources.items())
    meta = run.get("meta") or {}
    if "options" in meta:
        meta["options"] = own_options(as_mapping(meta["options"]))
    for repository in run["experiment"].get("repositories") or []:
        if isinstance(repository, dict):
            repository["url"] = url_without_secrets(str(repository.get("url")))
    return json.dumps(run)


@contextmanager
def open_bundle(path: Path) -> Iterator[Bundle]:
    """The bundle in a zip file, or in the folder that it was unpacked into."""
    with scratch_folder() as scratch:
        try:
            bundle = _read_bundle(path, scratch)
        except InputError:
            raise
        except Exception as error:  # zipfile, zlib and json each have their own ways to fail
            cause = "it is damaged, or not a bundle" if path.exists() else "there is no such file"
            raise InputError(f"cannot read {path}: {cause}") from error
        yield bundle


def _read_bundle(path: Path, scratch: Path) -> Bundle:
    if path.is_dir():
        folder = path
    else:
        folder = scratch
        _unpack(path, folder)
    text = (folder / MANIFEST).read_bytes().decode()
    manifest = json.loads(text)
    if manifest["format"] != BUNDLE_FORMAT:
        raise InputError(f"{path} is a bundle in format {manifest['format']}; upgrade to read it")
    digests = manifest["digests"]
    copies = manifest["copies"]
    # An unedited manifest has exactly the text that an export writes for these contents.
    intact_texts = _manifest_texts(digests, copies)
    is_intact = text in intact_texts
    bundle = Bundle(FolderStore(folder), digests, copies, is_intact)
    for mapping in (bundle.digests, *bundle.copies.values()):
        if not all(isinstance(value, str) for value in mapping.values()):
            raise ValueError("the manifest must hold text")
    return bundle


def _unpack(path: Path, folder: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        # The stated sizes can be trusted, since zipfile never unpacks more than a member states.
        n_bytes = sum(member.file_size for member in members)
        if len(members) > MOST_FILES or n_bytes > MOST_BYTES:
            limit = f"{MOST_BYTES / 2**30:g} GiB or {MOST_FILES:,} files"
            raise InputError(f"{path} holds more than {limit}, the limit")
        for member in members:
            if _leads_outside(member):
                raise InputError(f"{path} is refused: {member.filename} leads outside the bundle")
        archive.extractall(folder)


def _leads_outside(member: zipfile.ZipInfo) -> bool:
    """Whether the member is a link, or has a path that is absolute or holds `..`."""
    name = PureWindowsPath(member.filename)  # a Windows path splits at both kinds of slash
    unix_mode = member.external_attr >> 16  # a zip file keeps the mode in the upper 16 bits
    return bool(name.anchor) or ".." in name.parts or stat.S_ISLNK(unix_mode)
