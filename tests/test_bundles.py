"""`export` packs runs into a bundle (a zip file), and `verify` checks that they reproduce.

A "stock" script or run uses plain Sacred, without our extensions.
"""

import shutil
import zipfile
from pathlib import Path
from typing import NamedTuple

import pytest
from conftest import ROOT, edit_json, run, run_stock_example

from experiments.commands import main
from experiments.store import bundle


class Verified(NamedTuple):
    status: int
    verdict: str
    said: str  # the differences and their causes, as one text


def verify(cli, *words):
    done = cli("verify --trust --json", *words)
    (found,) = done.json
    said = " ".join(found["differences"] + found["causes"])
    return Verified(done.status, found["verdict"], said)


def unzipped():
    shutil.unpack_archive("paper.zip", "paper")
    return Path("paper")


@pytest.fixture(scope="module")
def exported_stock_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    author = folder / "author"
    author.mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(author)
        run_stock_example()
        with pytest.raises(SystemExit):
            main(["export", "1", "-F", "runs", "-o", "../paper.zip"])
    shutil.rmtree(author)
    return folder / "paper.zip"


@pytest.fixture
def stock_bundle(exported_stock_run):
    """Provide paper.zip, the bundle of a stock run whose original folder has been deleted."""
    shutil.copy(exported_stock_run, "paper.zip")


@pytest.fixture
def own_bundle(cli):
    """Provide paper.zip, the bundle of a run of one of our own experiments."""
    run("boston_regression")
    cli("export -o paper.zip")


@pytest.fixture
def run_on_a_table():
    shutil.copy(ROOT / "experiments/tables/data/boston.csv", "mine.csv")
    run("forest", data="mine.csv", target="MEDV", n_trees=3, n_folds=2)


def move_the_table():
    Path("elsewhere").mkdir()
    shutil.move("mine.csv", "elsewhere")


def scale_the_result(factor):
    def scale(record):
        record["result"] *= factor

    edit_json("runs/1/run.json", scale)


def test_a_stock_run_is_verified_without_its_original(cli, stock_bundle, exported_stock_run):
    assert verify(cli, "paper.zip") == Verified(status=0, verdict="identical", said="")
    assert not Path("runs").exists()
    assert not exported_stock_run.with_name("author").exists()


def test_a_bundle_unzips_to_a_store_with_instructions(cli, stock_bundle):
    folder = unzipped()
    assert len(cli("list --json -F paper").json) == 1
    assert "numpy==" in (folder / "requirements.txt").read_text()
    assert "verify . --trust" in (folder / "README.md").read_text()


def test_an_edited_result_is_different(cli, stock_bundle):
    edit_json(unzipped() / "1/run.json", lambda record: record["result"].update(mse=0.1))
    status, verdict, said = verify(cli, "paper")
    assert (status, verdict) == (1, "DIFFERENT")
    assert "result.mse" in said
    assert "record: run.json was altered" in said


def test_an_edited_table_is_different(cli, stock_bundle):
    (table,) = unzipped().rglob("table.csv")
    table.write_text(table.read_text().replace("6.575", "6.576"))
    status, verdict, said = verify(cli, "paper")
    assert (status, verdict) == (1, "DIFFERENT")
    assert "data: table.csv was altered" in said


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [("1/config.json", "record: config.json"), ("_sources/metrics_*", "file: mlcore/metrics.py")],
)
def test_an_edit_that_changes_no_number_gives_the_verdict_altered(cli, own_bundle, pattern, cause):
    (path,) = unzipped().glob(pattern)
    path.write_text(path.read_text() + "\n")
    status, verdict, said = verify(cli, "paper")
    assert (status, verdict) == (1, "ALTERED")
    assert f"{cause} was altered" in said


def test_a_difference_in_the_last_digits_passes(cli):
    run("boston_regression")
    scale_the_result(1 + 1e-15)
    edit_json("runs/1/run.json", lambda record: record["host"].update(cpu="abacus"))
    cli("export -o paper.zip")
    status, verdict, said = verify(cli, "paper.zip")
    assert (status, verdict) == (0, "last digits")
    assert "platform cpu" in said


def test_a_small_but_real_difference_fails(cli):
    run("boston_regression")
    scale_the_result(1.0001)
    pins = ["numpy==1.0"]
    edit_json("runs/1/run.json", lambda record: record["experiment"].update(dependencies=pins))
    cli("export -o paper.zip")
    status, verdict, said = verify(cli, "paper.zip")
    assert (status, verdict) == (1, "DIFFERENT")
    assert "package numpy" in said


def test_a_table_goes_with_its_run(cli, run_on_a_table):
    exported = cli("export --json -o paper.zip").json
    assert exported["data"] == [str(Path("mine.csv").absolute())]
    move_the_table()
    assert cli("verify paper.zip").status == 0


def test_a_table_that_was_left_out_must_be_given(cli, run_on_a_table):
    assert cli("export --json --no-data -o paper.zip").json["data"] == []
    move_the_table()
    status, verdict, said = verify(cli, "paper.zip")
    assert (status, verdict) == (1, "FAILED")
    assert "mine.csv" in said
    assert cli("verify paper.zip --data elsewhere").status == 0


def test_rerun_follows_a_moved_table_if_told_where(cli, run_on_a_table):
    move_the_table()
    assert cli("rerun 1").status == 1
    assert cli("rerun 1 --data elsewhere").status == 0


@pytest.mark.parametrize("name", ["../out.txt", "..\\out.txt", "{here}/out.txt"])
def test_a_path_that_leads_outside_is_refused(cli, name):
    with zipfile.ZipFile("paper.zip", "w") as archive:
        archive.writestr(name.format(here=Path.cwd()), "x")
    assert cli("verify paper.zip").is_refusal("leads outside")


def test_a_manifest_cannot_name_a_file_outside(cli, stock_bundle):
    Path("mine.txt").write_text("not in the bundle")
    path_in_bundle_by_original_path = {"/a": "../mine.txt"}
    copies = {"1": path_in_bundle_by_original_path}  # "1" is the run id
    edit_json(unzipped() / bundle.MANIFEST, lambda manifest: manifest.update(copies=copies))
    assert cli("verify paper --trust").is_refusal("not in it")


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda content: content[:-50], id="cut short"),
        pytest.param(lambda content: content[:200] + bytes(50) + content[250:], id="overwritten"),
        pytest.param(lambda content: b"", id="empty"),
    ],
)
def test_a_damaged_bundle_is_refused(cli, stock_bundle, damage):
    path = Path("paper.zip")
    path.write_bytes(damage(path.read_bytes()))
    assert cli("verify paper.zip").is_refusal("damaged")


def test_an_oversized_bundle_is_refused(cli, stock_bundle, monkeypatch):
    monkeypatch.setattr(bundle, "MOST_BYTES", 1000)
    assert cli("verify paper.zip").is_refusal("limit")
