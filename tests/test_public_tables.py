"""Public tables, as their authors wrote them."""

import re

import numpy as np
import pytest
from conftest import outside_file, run
from small_tables import load_file, recorded_after_advice

# The line of a NIST file that gives the certified intercept, such as `  B0  -0.2623`.
CERTIFIED_INTERCEPT = re.compile(r"^\s+B0\s+(?P<value>\S+)", re.MULTILINE)


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("mammography.csv", {"target": -1, "header": False}),
        ("winequality-red.csv", {"target": "quality"}),
        ("winequality-red.csv", {"target": "quality", "task": "regression"}),
        ("titanic_train.csv", {"target": "Survived"}),
        ("penguins.csv", {"target": "species"}),
        ("auto-mpg.csv", {"target": "mpg"}),
    ],
)
def test_mlcore_scores_about_as_well_as_scikit_learn_on_public_tables(cli, name, keys):
    for backend in ("sklearn", "mlcore"):
        run("forest", data=str(outside_file(name)), backend=backend, seed=0, **keys)
    comparison = cli("compare 1 2 --json").json["comparisons"][0]
    # The difference is mlcore's score minus scikit-learn's.
    # `high` is the upper end of the difference's confidence interval.
    assert comparison["high"] >= 0
    assert comparison["difference"] > -0.02


@pytest.mark.parametrize(("name", "n_rows"), [("Longley", 16), ("Norris", 36), ("Pontius", 40)])
def test_nist_files_are_read_as_they_are(name, n_rows):
    path = outside_file(f"nist/{name}.dat")
    info = run("forest", data=str(path), target=0, header=False, task="regression").info
    assert info["data"]["rows"] == n_rows


@pytest.mark.parametrize("name", ["Longley", "Norris"])  # Pontius is a quadratic
def test_nist_files_give_their_certified_intercept(name):
    path = outside_file(f"nist/{name}.dat")
    table_keys = {"data": str(path), "target": 0, "header": False}
    info = run("linear_regression", method="lstsq", test_size=0, valid_size=0, **table_keys).info
    certified = CERTIFIED_INTERCEPT.search(path.read_text())["value"]
    assert info["intercept"] == pytest.approx(float(certified), rel=1e-10)


@pytest.mark.parametrize(
    ("name", "keys", "shape", "first_values"),
    [
        ("seeds_double_tabs.txt", {"target": -1}, (210, 7), [15.26, 14.84]),
        ("seeds_double_tabs.txt", {"target": -1, "header": False}, (210, 7), [15.26, 14.84]),
        ("german.data", {"target": "CLASSIFICATION"}, (40, 20), [0, 6]),
        ("auto-mpg.data", {"target": 0, "header": False}, (40, 7), [8, 307]),
        ("mtcars_rownames.txt", {"target": "mpg"}, (32, 10), [6, 160]),
        ("diabetes.arff", {"target": "class"}, (40, 8), [0.047328, 0.862419]),
        (
            "dollars.csv",
            {"target": "Profit", "features": ["Units Sold", "Sales"]},
            (20, 2),
            [1618.5, 32370],
        ),
        ("iris.jsonl", {"target": "Species"}, (150, 4), [5.1, 3.5]),
        ("../nist/Longley.dat", {"target": "y"}, (16, 6), [83, 234289]),
        ("two_headers.csv", {"target": -1, "skip_rows": 1}, (30, 23), [20000, 0]),
    ],
)
def test_awkward_public_files_are_read_rightly(name, keys, shape, first_values):
    data = load_file(outside_file(f"awkward/{name}"), **keys)
    assert data.X.shape == shape
    assert data.X[0, :2].tolist() == first_values


@pytest.mark.parametrize("header", [True, False])
def test_doubled_tabs_shift_no_cell(header):
    data = load_file(outside_file("awkward/seeds_double_tabs.txt"), target=-1, header=header)
    assert data.labels == [1, 2, 3]
    assert not np.isnan(data.X).any()


@pytest.mark.parametrize(
    ("name", "target", "n_rows"), [("steak.csv", "Gender", 514), ("toa5.dat", "PAR_Den_Avg", 96)]
)
@pytest.mark.usefixtures("unrendered")
def test_following_the_advice_on_a_multiline_header_reads_only_the_data_rows(
    cli, name, target, n_rows
):
    path = outside_file(f"awkward/{name}")
    command = f"forest with data={path} target={target} n_trees=2"
    assert recorded_after_advice(cli, command)["data"]["rows"] == n_rows


def test_a_later_value_with_two_commas_shows_that_commas_group_thousands():
    """The first value, 1,861, could have a decimal comma. A later one, 8,396,126, could not."""
    data = load_file(outside_file("awkward/fbi.csv"), target="Population")
    assert len(data.y) == 348
    assert data.y[0] == 1861
    assert data.y.max() == 8_396_126
