"""Numbers as people write them: decimal marks, thousands marks and signs."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import read_json
from small_tables import (
    TABLES,
    features_of_column,
    load_file,
    load_text,
    predictions,
    run_least_squares,
)

from mlcore import InputError


@pytest.mark.parametrize(
    ("cells", "keys", "expected"),
    [
        (["1,234.5", "2,000"], {}, [1234.5, 2000]),
        (["1.234,5", "2.000"], {}, [1234.5, 2000]),
        (["0,125", "2,000"], {}, [0.125, 2]),
        (["1 234,5", "−2e-3"], {}, [1234.5, -0.002]),
        (["1,234", "2,000"], {"decimal": ","}, [1.234, 2]),
        (["1,234", "2,000"], {"decimal": "."}, [1234, 2000]),
        (["0.1", "0.30000000000000004"], {}, [0.1, 0.30000000000000004]),
        (["5", "-999"], {"missing": [-999]}, [5, np.nan]),
    ],
)
def test_numbers_in_a_semicolon_separated_file_are_read_exactly(cells, keys, expected):
    first, second = cells
    data = load_text(f"x;y\n{first};a\n{second};b\n", **keys)
    np.testing.assert_array_equal(data.X[:, 0], expected)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["8.125", "1.250"], [8.125, 1.25]),
        (["8.125", "5", "0"], [8.125, 5, 0]),
        (["850", "1.300", "0.125"], [850, 1.3, 0.125]),
        (["1500", "1.375"], [1500, 1.375]),
        (["２２", "5"], [22, 5]),
        # In accounts, a dash is zero and an amount in brackets is negative.
        (["$1,618.50", " $-  ", "($3.00)", "$(4)", "-$5", "$-6"], [1618.5, 0, -3, -4, -5, -6]),
        (["$1,200", "$850"], [1200, 850]),
        (["1,36,170.00", "5"], [136170, 5]),  # as digits are grouped in India
        (["1.234,50 €", "7 €"], [1234.5, 7]),
        (["12.3%", "-5 %", "100%"], [0.123, -0.05, 1]),
    ],
)
def test_unambiguous_numbers_need_no_decimal_option(cells, expected):
    assert features_of_column(cells, sep="\t") == [expected]


def test_a_point_that_may_be_a_thousands_mark_needs_the_decimal_option():
    with pytest.raises(InputError, match="line 4.*1.300.*decimal="):
        load_file(TABLES / "de_whole.tsv", "preis")


def test_a_point_is_a_thousands_mark_if_the_decimal_mark_is_a_comma():
    data = load_file(TABLES / "de_whole.tsv", "preis", decimal=",")
    assert data.X[:3, 0].tolist() == [400, 850, 1300]


def test_points_beside_a_column_of_decimal_commas_need_the_decimal_option():
    with pytest.raises(InputError, match="8.125.*decimal="):
        load_text('a\tx\ty\n"0,5"\t8.125\t0\n"9,1"\t1.328\t1\n')


@pytest.fixture
def german_model():
    """A linear model of the price (`preis`) by `km` and the number of doors (`tueren`).

    Its table has tabs, decimal commas, and "k.A." for a missing value.
    """
    run_least_squares("de_train.tsv", "preis", missing=["k.A."])


def test_a_model_remembers_the_decimal_mark(cli, german_model):
    assert predictions(cli, TABLES / "de_new.tsv") == pytest.approx([124.5, 13])


def test_a_new_file_may_have_its_own_decimal_and_missing_marks(cli, german_model):
    Path("points.tsv").write_text("km\ttueren\n12.000\t4.0\nK.A.\t4.0\n-\t4.0\n")
    with_point, with_ka, with_dash = predictions(cli, "points.tsv", "missing=-")
    # "4.0" shows that this file has decimal points, so "12.000" is 12 km.
    price_at_12_km = 4.62
    assert with_point == pytest.approx(price_at_12_km)
    # Both are read as missing: "K.A." as in training, and "-" because of `missing=-`.
    assert with_ka == with_dash


def test_a_new_separator_puts_the_remembered_decimal_mark_in_doubt(cli, german_model):
    Path("commas.csv").write_text("km,tueren\n12.000,4\n")
    assert cli("predict last commas.csv").is_refusal("12.000", "decimal=")


@pytest.mark.parametrize("keys", [{"categorical": "picked"}, {"drop": "picked"}, {}])
@pytest.mark.parametrize("sep", [",", "\t"])
def test_commas_in_one_column_do_not_spoil_another(keys, sep):
    # The cells of `picked` have commas, while those of `weight` have decimal points.
    frame = pd.read_csv(TABLES / "choices_weight.csv", dtype=str)
    data = load_text(frame.to_csv(index=False, sep=sep), **keys)
    weights = data.X[:, data.names.index("weight")]
    assert weights.tolist() == frame.weight.astype(float).tolist()


def test_commas_in_one_column_do_not_spoil_another_in_new_rows(cli):
    run_least_squares("choices_weight.csv", "y", categorical="picked")
    info = read_json("runs/1/info.json")
    coefficients = info["coefficients"]
    # The first new row has picked=1 and weight=8.125.
    expected = info["intercept"] + coefficients["picked=1"] + 8.125 * coefficients["weight"]
    assert predictions(cli, TABLES / "choices_weight_new.csv")[0] == pytest.approx(expected)


def test_the_error_for_a_word_among_prices_names_the_word():
    prices = [f"${dollars}" for dollars in range(20)]
    with pytest.raises(InputError, match="line 22.*'ask'"):  # after the header and 20 prices
        features_of_column([*prices, "ask"])


def test_ranges_of_prices_are_categories():
    data = load_text("x,y\n$0-$5,0\n$5-$9,1\n$0-$5,1\n")
    assert data.columns[0].categories == ["$0-$5", "$5-$9"]


def with_late_rows(*rows):
    """Return a table that ends with these rows.

    The 300 rows before them have cells such as "2,007", whose comma may or may not be decimal.
    """
    early = [f'"2,{row:03}","1,{row:03}",{row % 2}' for row in range(300)]
    return "\n".join(["b,a,y", *early, *rows])


@pytest.mark.parametrize(("clear_cell", "expected"), [("8,396,126", 1322), ("8,5", 1.322)])
def test_a_late_row_of_another_column_settles_the_mark(clear_cell, expected):
    data = load_text(with_late_rows(f'"1,322","{clear_cell}",0'))
    assert data.X[-1, 0] == expected


def test_a_late_row_settles_the_mark_in_test_data_too():
    Path("test.csv").write_text(with_late_rows('"1,322","8,396,126",0'))
    data = load_text("b,a,y\n1,2,0\n3,4,1\n", test_data="test.csv")
    assert data.X[-1, 0] == 1322


def test_a_number_in_a_column_of_words_settles_no_mark():
    rows = [f'"1,{row:03}",name {row},{row % 2}' for row in range(300)]
    with pytest.raises(InputError, match="decimal="):
        load_text("\n".join(["b,a,y", *rows, '"1,322","3,5",0']))
