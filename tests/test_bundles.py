"""`export` and `verify`."""

import shutil
import zipfile
from pathlib import Path

import pytest
from conftest import ROOT, edit_json, run, run_stock_example

from experiments.store import bundle


def unzipped(name="paper"):
    shutil.unpack_archive("paper.zip", name)
    return Path(name)


def verdict(cli, *words):
    done = cli("verify --trust --json", *words)
    (found,) = done.json
    return done.status, found["verdict"], " ".join(found["differences"] + found["causes"])


def test_a_stock_run_is_verified_without_its_original(cli, monkeypatch, tmp_path):
    Path("author").mkdir()
    monkeypatch.chdir("author")
    run_stock_example()
    assert cli("export 1 -o ../paper.zip").status == 0
    assert cli("export 1 --json").json["data"] == [str(Path("table.csv").absolute())]
    monkeypatch.chdir(tmp_path)
    shutil.rmtree("author")
    assert verdict(cli, "paper.zip") == (0, "identical", "")
    folder = unzipped()
    assert (
        len(cli("list --json -F paper").json) == 1
        and not Path("runs").exists()
        and not Path("author").exists()
    )
    assert (
        "numpy==" in (folder / "requirements.txt").read_text()
        and "verify" in (folder / "README.md").read_text()
    )

    edit_json(folder / "1/run.json", lambda record: record["result"].update(mse=0.1))
    status, word, said = verdict(cli, folder)
    assert (
        (status, word) == (1, "DIFFERENT")
        and "result.mse" in said
        and "record: run.json was altered" in said
    )

    (table,) = unzipped("second").rglob("table.csv")
    table.write_text(table.read_text().replace("6.575", "6.576"))
    status, word, said = verdict(cli, "second")
    assert (status, word) == (1, "DIFFERENT") and "data: table.csv was altered" in said


def test_last_digits_are_told_from_a_real_difference(cli):
    run("boston_regression")
    edit_json(
        "runs/1/run.json", lambda record: record.update(result=record["result"] * (1 + 1e-15))
    )
    edit_json("runs/1/run.json", lambda record: record["host"].update(cpu="abacus"))
    cli("export -o paper.zip")
    status, word, said = verdict(cli, "paper.zip")
    assert (status, word) == (0, "last digits") and "platform cpu" in said
    edit_json("runs/1/run.json", lambda record: record.update(result=record["result"] * 1.0001))
    edit_json(
        "runs/1/run.json", lambda record: record["experiment"].update(dependencies=["numpy==1.0"])
    )
    cli("export -o paper.zip")
    status, word, said = verdict(cli, "paper.zip")
    assert (status, word) == (1, "DIFFERENT") and "package numpy" in said


def test_a_table_goes_with_its_run_unless_it_is_left_out(cli):
    shutil.copy(ROOT / "experiments/tables/data/boston.csv", "mine.csv")
    run("forest", data="mine.csv", target="MEDV", n_trees=3, n_folds=2)
    assert (
        cli("export --json -o paper.zip").json["data"]
        and not cli("export --json --no-data -o bare.zip").json["data"]
    )
    Path("elsewhere").mkdir()
    shutil.move("mine.csv", "elsewhere")
    assert cli("verify paper.zip").status == 0
    assert "mine.csv" in verdict(cli, "bare.zip")[2] and cli("verify bare.zip").status == 1
    assert cli("verify bare.zip --data elsewhere").status == 0
    assert cli("rerun 1").status == 1 and cli("rerun 1 --data elsewhere").status == 0


@pytest.mark.parametrize("name", ["../out.txt", "..\\out.txt", "{here}/out.txt"])
def test_a_path_that_leads_outside_is_refused(cli, name):
    with zipfile.ZipFile("paper.zip", "w") as archive:
        archive.writestr(name.format(here=Path.cwd()), "x")
    assert cli("verify paper.zip").is_refusal("leads outside")


def test_a_damaged_or_oversized_bundle_is_refused(cli, monkeypatch):
    run("boston_regression")
    cli("export -o paper.zip")
    content = Path("paper.zip").read_bytes()
    for damaged in (content[:-50], content[:200] + bytes(50) + content[250:], b""):
        Path("bad.zip").write_bytes(damaged)
        assert cli("verify bad.zip").is_refusal("damaged")
    Path("mine.txt").write_text("not in the bundle")
    edit_json(
        unzipped() / bundle.MANIFEST,
        lambda manifest: manifest["copies"].update({"1": {"/a": "../mine.txt"}}),
    )
    assert cli("verify paper").is_refusal("not in it")
    monkeypatch.setattr(bundle, "MOST_BYTES", 1000)
    assert cli("verify paper.zip").is_refusal("limit")
