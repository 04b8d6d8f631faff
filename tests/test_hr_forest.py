import statistics
from pathlib import Path

import pytest
from conftest import finish, read_json, run
from PIL import Image


def test_the_readme_run_and_its_record(spawn):
    done = finish(spawn("-X importtime -m experiments.hr_forest with n_trees=20 seed=42"))
    imports = [
        line.rpartition("|")[2].strip()
        for line in done.err.splitlines()
        if line.startswith("import time")
    ]
    messages = [
        line for line in done.err.splitlines() if not line.startswith(("import time", "Compiling"))
    ]
    assert (
        done.status == 0
        and messages == []
        and "sklearn" not in imports
        and "matplotlib" not in imports
    )
    assert all(text in done.out for text in ("10,975 rows", "kappa", "±", "stayed", "runs/1"))

    record, info, metrics = (
        read_json(f"runs/1/{name}.json") for name in ("run", "info", "metrics")
    )
    assert record["status"] == "COMPLETED" and record["result"] >= 0.955
    assert (
        record["result"]
        == info["scores"]["accuracy"]
        == statistics.fmean(metrics["fold.accuracy"]["values"])
    )
    assert (
        info["format"] == 1
        and info["data"]["rows"] == 10975
        and info["confusion_matrix"]["labels"] == [0, 1]
    )
    assert [sum(row) for row in info["confusion_matrix"]["counts"]] == [9497, 1478]
    assert sum(info["importances"].values()) == pytest.approx(1)
    assert info["correlations"]["satisfaction_level"] == pytest.approx(-0.388, abs=5e-4)
    stored = dict(record["experiment"]["sources"])["mlcore/tree/splitting.py"]
    assert "def best_cut" in Path("runs", stored).read_text()
    assert "Mean ± s.d." in Path("runs/1/cout.txt").read_text()
    assert Image.open("runs/1/confusion_matrix.png").width > 400
    assert "mostly stayed" in Path("runs/1/tree.txt").read_text()

    again = finish(spawn("-m experiments.hr_forest with n_trees=20 seed=42 n_jobs=1"))
    assert "Compiling" not in again.err
    assert Path("runs/2/model.npz").read_bytes() == Path("runs/1/model.npz").read_bytes()
    assert read_json("runs/2/info.json") == info
    assert run("hr_forest", n_trees=20, seed=43).info["scores"] != info["scores"]


def test_the_published_rule_gives_the_published_accuracy():
    assert (
        0.878
        <= statistics.fmean(run("hr_forest", "published", seed=seed).result for seed in range(10))
        <= 0.888
    )


@pytest.mark.parametrize("remedy", ["balanced", "weighted"])
@pytest.mark.parametrize("seed", range(3))
def test_the_remedies_raise_the_leavers_recall(remedy, seed):
    assert (
        run("hr_forest", remedy, seed=seed).info["scores"]["recall"]
        > run("hr_forest", seed=seed).info["scores"]["recall"]
    )


def test_best():
    info = run("hr_forest", "best", seed=42).info
    assert info["data"]["rows"] == 11991 and info["scores"]["kappa"] >= 0.93


def test_features_by_name_and_the_optional_scores():
    keys = {
        "features": ["Satisfaction Level", "department"],
        "oob": True,
        "permutation_importance": True,
    }
    done = run("hr_forest", metric="kappa", drop_duplicates=False, seed=1, **keys)
    assert (
        done.result
        == done.info["scores"]["kappa"]
        == pytest.approx(done.info["scores"]["oob_kappa"], abs=0.05)
    )
    falls = done.info["permutation_importances"]
    assert falls["satisfaction_level"] > 0.3 and abs(falls["sales"]) < 0.05
