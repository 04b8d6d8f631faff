"""A bundle: a zipped run store with its data, its packages' versions, and a digest of every file."""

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
from mlcore.errors import InputError
from mlcore.rules import TEXT

BUNDLE_FORMAT = 1
MANIFEST = "_bundle.json"
_RECORD_FILES = ("run.json", "config.json", "info.json", "metrics.json", JOURNAL, "cout.txt")
_PIN = re.compile(r"\w[\w.-]*==\d[\w.!+]*")  # and no option or address, which pip would follow
MOST_BYTES, MOST_FILES = 8 * 2**30, 500_000

_PAGE = """# Runs to check

This bundle holds {count} recorded runs of {names}, with their sources{data}.

With Python {python}, in a new virtual environment, unzip it and type:

    pip install -r requirements.txt
    pip install PATH_OR_GIT_URL_OF_mlcore-experiments
    python -m experiments verify .{trust}

`verify` runs each again and compares every number with its record. It also takes the zip file itself.
{warning}
The unzipped folder is an ordinary run store: `python -m experiments list --all -F .` lists its runs, and
`python -m experiments report -F .` draws them.
"""
_WARNING = "\n`--trust` runs the scripts in `_sources`, which can do anything that you can. Read them first.\n"


@dataclass
class Bundle:
    store: FolderStore
    digests: dict[str, str]  # of each file, as it was exported
    copies: dict[
        str, dict[str, str]
    ]  # by run: where the bundle holds each file that it needs, by its original path

    def read(self, name: str) -> bytes:
        path = (self.store.path / name).resolve()
        if not path.is_relative_to(self.store.path.resolve()) or not path.is_file():
            raise InputError(f"the bundle lists {name}, which is not in it")
        return path.read_bytes()

    def is_altered(self, name: str) -> bool:
        try:
            return hashlib.sha256(self.read(name)).hexdigest() != self.digests.get(name)
        except InputError:
            return True


def write_bundle(
    path: Path,
    records: list[FolderRecord],
    needs: Mapping[int | str, Mapping[str, Path]],
    versions: Mapping[str, str],
) -> None:
    """`needs` has each run's files beyond its record: where they are now, by their original paths."""
    digests: dict[str, str] = {}
    with replacing(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:

        def add(name: str, content: bytes) -> str:
            if name not in digests:
                digests[name] = hashlib.sha256(content).hexdigest()
                archive.writestr(name, content)
            return name

        placed: dict[Path, str] = {}
        for record in records:
            for name in [*_RECORD_FILES, *record.artifacts]:
                if (record.folder / name).exists():
                    add(
                        f"{record.id}/{name}",
                        _without_options(record) if name == "run.json" else record.artifact(name),
                    )
            for _, stored_as in record.sources:
                if (name := f"_sources/{Path(stored_as).name}") not in digests:
                    add(name, record.stored(stored_as))
            for found in {*needs[record.id].values()} - placed.keys():
                folder = "_sources" if found.suffix == ".py" else "_data"
                placed[found] = add(f"{folder}/{len(placed) + 1}/{found.name}", found.read_bytes())
        pins = filter(
            _PIN.fullmatch, sorted(f"{name}=={version}" for name, version in versions.items())
        )
        add("requirements.txt", "".join(f"{pin}\n" for pin in pins).encode())
        add("README.md", _page(records, any(name.startswith("_data") for name in digests)).encode())
        copies = {
            str(run_id): {old: placed[new] for old, new in files.items()}
            for run_id, files in needs.items()
        }
        archive.writestr(
            MANIFEST,
            json.dumps({"format": BUNDLE_FORMAT, "digests": digests, "copies": copies}, indent=1),
        )


def _without_options(record: FolderRecord) -> bytes:
    """Stock Sacred keeps the command line's options and the git remote, either of which can hold a password."""
    run = json.loads(record.artifact("run.json"))
    (run.get("meta") or {}).pop("options", None)
    for repository in run["experiment"].get("repositories") or []:
        if isinstance(repository, dict):
            repository["url"] = re.sub(r"(?<=://).*@|\?.*", "", str(repository.get("url")))
    return json.dumps(run).encode()


def _page(records: list[FolderRecord], has_data: bool) -> str:
    has_scripts = not all(record.installed_experiment for record in records)
    return _PAGE.format(
        count=len(records),
        names=", ".join(dict.fromkeys(record.name for record in records)),
        data=" and data" if has_data else "",
        python=records[0].host.get("python_version", "3"),
        trust=" --trust" * has_scripts,
        warning=_WARNING * has_scripts,
    )


@contextmanager
def open_bundle(path: Path) -> Iterator[Bundle]:
    """A zip file, which is unpacked into a scratch folder, or a folder that it was unpacked into."""
    with scratch_folder() as scratch:
        folder = path if path.is_dir() else Path(scratch)
        try:
            if not path.is_dir():
                _unpack(path, folder)
            manifest = json.loads((folder / MANIFEST).read_bytes())
            if manifest["format"] != BUNDLE_FORMAT:
                raise InputError(
                    f"{path} is a bundle in format {manifest['format']}; upgrade to read it"
                )
            bundle = Bundle(FolderStore(folder), manifest["digests"], manifest["copies"])
            if not all(
                TEXT.accepts(v)
                for each in (bundle.digests, *bundle.copies.values())
                for v in each.values()
            ):
                raise ValueError
        except InputError:
            raise
        except Exception as error:  # zipfile, zlib and json each have their own ways to fail
            cause = (
                "there is no such file" if not path.exists() else "it is damaged, or not a bundle"
            )
            raise InputError(f"cannot read {path}: {cause}") from error
        yield bundle


def _unpack(path: Path, folder: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        # zipfile reads no more of a member than it declares.
        if len(members) > MOST_FILES or sum(member.file_size for member in members) > MOST_BYTES:
            raise InputError(
                f"{path} holds more than {MOST_BYTES / 2**30:g} GiB or {MOST_FILES:,} files, the limit"
            )
        for member in members:
            name = PureWindowsPath(member.filename)  # which knows both kinds of slash
            if name.anchor or ".." in name.parts or stat.S_ISLNK(member.external_attr >> 16):
                raise InputError(f"{path} is refused: its {member.filename} leads outside it")
        archive.extractall(folder)
