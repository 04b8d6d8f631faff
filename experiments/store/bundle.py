"""A bundle: a zipped run store with its data, its packages' versions, and each file's digest."""

import hashlib
import json
import re
import stat
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from experiments.store.files import replacing, scratch_folder
from experiments.store.folders import FolderRecord, FolderStore
from experiments.store.metrics_file import JOURNAL
from experiments.store.records import RunId
from mlcore.errors import InputError

BUNDLE_FORMAT = 1
MANIFEST = "_bundle.json"
# A small zip file can unpack to enough to fill a disk.
MOST_BYTES = 8 * 2**30
MOST_FILES = 500_000

_FILES_BESIDE_RUN_JSON = ("config.json", "info.json", "metrics.json", JOURNAL, "cout.txt")
_PIN = re.compile(r"\w[\w.-]*==\d[\w.!+]*")  # and no option or address, which pip would follow
_LOGIN_OR_QUERY = re.compile(r"(?<=://).*@|\?.*")  # of a URL; either can hold a token


@dataclass
class Bundle:
    store: FolderStore
    digests: dict[str, str]  # of each file, as it was exported
    copies: dict[str, dict[str, str]]  # by run id: see `copies_for`

    def copies_for(self, run_id: RunId) -> dict[str, str]:
        """Where the bundle holds each file that the run needs, by the file's original path."""
        return self.copies.get(str(run_id), {})

    def read(self, name: str) -> bytes:
        path = (self.store.path / name).resolve()
        if not path.is_relative_to(self.store.path.resolve()) or not path.is_file():
            raise InputError(f"the bundle lists {name}, which is not in it")
        return path.read_bytes()

    def is_altered(self, name: str) -> bool:
        try:
            content = self.read(name)
        except InputError:
            return True
        return hashlib.sha256(content).hexdigest() != self.digests.get(name)


def write_bundle(
    path: Path,
    records: list[FolderRecord],
    needs: Mapping[RunId, Mapping[str, Path]],
    versions: Mapping[str, str],
    readme: str,
) -> None:
    """`needs` has each run's files beyond its record: where they are now, by original path."""
    with replacing(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        writer = _Writer(archive)
        for record in records:
            writer.add_record(record)
            writer.add_needs(record.id, needs[record.id])
        writer.add("requirements.txt", _requirements(versions).encode())
        writer.add("README.md", readme.encode())
        writer.add_manifest()


class _Writer:
    """Adds each file to the archive once, and keeps what the manifest will say."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._digests: dict[str, str] = {}
        self._copies: dict[str, dict[str, str]] = {}
        self._names_by_path: dict[Path, str] = {}

    def add(self, name: str, content: bytes) -> None:
        if name not in self._digests:
            self._digests[name] = hashlib.sha256(content).hexdigest()
            self._archive.writestr(name, content)

    def add_record(self, record: FolderRecord) -> None:
        self.add(f"{record.id}/run.json", _run_json_without_secrets(record))
        for name in [*_FILES_BESIDE_RUN_JSON, *record.artifacts]:
            if (record.folder / name).exists():
                self.add(f"{record.id}/{name}", record.artifact(name))
        for _, stored_as in record.sources:
            name = f"_sources/{Path(stored_as).name}"
            if name not in self._digests:
                self.add(name, record.stored(stored_as))

    def add_needs(self, run_id: RunId, needs: Mapping[str, Path]) -> None:
        copies = {original: self._add_file(path) for original, path in needs.items()}
        self._copies[str(run_id)] = copies

    def add_manifest(self) -> None:
        manifest = {"format": BUNDLE_FORMAT, "digests": self._digests, "copies": self._copies}
        self._archive.writestr(MANIFEST, json.dumps(manifest, indent=1))

    def _add_file(self, path: Path) -> str:
        """Its name in the bundle. Each file gets a numbered folder, since names may repeat."""
        if path not in self._names_by_path:
            kind = "_sources" if path.suffix == ".py" else "_data"
            number = len(self._names_by_path) + 1
            self._names_by_path[path] = f"{kind}/{number}/{path.name}"
            self.add(self._names_by_path[path], path.read_bytes())
        return self._names_by_path[path]


def _requirements(versions: Mapping[str, str]) -> str:
    pins = sorted(f"{package}=={version}" for package, version in versions.items())
    return "".join(f"{pin}\n" for pin in pins if _PIN.fullmatch(pin))


def _run_json_without_secrets(record: FolderRecord) -> bytes:
    """Stock Sacred keeps the command line's options and the git remote, with any password."""
    run = json.loads(record.artifact("run.json"))
    meta = run.get("meta") or {}
    meta.pop("options", None)
    for repository in run["experiment"].get("repositories") or []:
        if isinstance(repository, dict):
            repository["url"] = _LOGIN_OR_QUERY.sub("", str(repository.get("url")))
    return json.dumps(run).encode()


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
    manifest = json.loads((folder / MANIFEST).read_bytes())
    if manifest["format"] != BUNDLE_FORMAT:
        raise InputError(f"{path} is a bundle in format {manifest['format']}; upgrade to read it")
    bundle = Bundle(FolderStore(folder), manifest["digests"], manifest["copies"])
    for mapping in (bundle.digests, *bundle.copies.values()):
        if not all(isinstance(value, str) for value in mapping.values()):
            raise ValueError("the manifest must hold text")
    return bundle


def _unpack(path: Path, folder: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        n_bytes = sum(member.file_size for member in members)  # zipfile reads no more than this
        if len(members) > MOST_FILES or n_bytes > MOST_BYTES:
            limit = f"{MOST_BYTES / 2**30:g} GiB or {MOST_FILES:,} files"
            raise InputError(f"{path} holds more than {limit}, the limit")
        for member in members:
            if _leads_outside(member):
                raise InputError(f"{path} is refused: its {member.filename} leads outside it")
        archive.extractall(folder)


def _leads_outside(member: zipfile.ZipInfo) -> bool:
    name = PureWindowsPath(member.filename)  # which knows both kinds of slash
    unix_mode = member.external_attr >> 16
    return bool(name.anchor) or ".." in name.parts or stat.S_ISLNK(unix_mode)
