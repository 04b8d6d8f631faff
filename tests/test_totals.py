"""Rows of totals: the warning, and the key that leaves rows out."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import edit_json, outside_file, read_json, run
from small_tables import load_file, load_text, recorded_after_advice, small_csv

from mlcore import InputError

REGIONS = ["East", "West", "North, far"]


def sales():
    """Eighteen real rows: six shops in each of three regions."""
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "region": np.repeat(REGIONS, 6),
            "shop": list("abcdef") * 3,
            "visits": random.integers(1000, 9000, 18),
            "y": random.integers(100, 900, 18) / 4,
        }
    )


def total(rows, **labels):
    """Return a frame of one row: the sums of these rows, under these labels."""
    return pd.DataFrame([{"visits": rows.visits.sum(), "y": rows.y.sum(), **labels}])


def joined(*parts):
    return pd.concat(parts)[["region", "shop", "visits", "y"]]


def with_subtotals(labels_of):
    """The sales with a total below each region, whose labels are `labels_of(region)`."""
    parts = []
    for region, rows in sales().groupby("region", sort=False):
        parts += [rows, total(rows, **labels_of(region))]
    return joined(*parts)


def with_margins():
    """The sales with totals both ways: shop "T" sums a region, and region "XX" sums a shop."""
    by_region = with_subtotals(lambda region: {"region": region, "shop": "T"})
    by_shop = [total(rows, region="XX", shop=shop) for shop, rows in by_region.groupby("shop")]
    return joined(by_region, *by_shop)


def with_headings():
    """The sales with a total above each region's shops, and a grand total on top.

    Each total has its name in the column `shop`. The grand total is named "Utopia".
    """
    parts = [total(sales(), region="East", shop="Utopia")]
    for region, rows in sales().groupby("region", sort=False):
        parts += [total(rows, region=region, shop=region), rows]
    return joined(*parts)


WITH_TOTALS = {
    "last": joined(sales(), total(sales(), region="Total")),
    # "Utopia" is a label that does not give a total away.
    "first, with an ordinary label": joined(total(sales(), region="Utopia", shop="a"), sales()),
    "without a label": joined(sales(), total(sales())),
    "blank subtotals": with_subtotals(lambda region: {"region": region}),
    "named subtotals and a grand total": joined(
        with_subtotals(lambda region: {"region": f"{region} Total", "shop": region}),
        total(sales(), region="Grand Total", shop="z"),
    ),
    "regions that head their shops in one column": with_headings(),
    "one region's total alone": joined(
        sales()[:6], total(sales()[:6], region="East", shop="Subtotal"), sales()[6:]
    ),
    "coded margins": with_margins(),
}


def advice_of(message):
    """Return the words that a warning advises to type, split as a shell would split them."""
    advice = re.search(r"set (\S*drop_rows=.*)$", message)[1]
    return shlex.split(advice)


@pytest.mark.parametrize("kind", WITH_TOTALS)
def test_following_the_advice_on_totals_keeps_only_the_real_rows(cli, kind):
    WITH_TOTALS[kind].to_csv("t.csv", index=False)
    command = "linear_regression with data=t.csv target=y method=lstsq pictures=False"
    done = cli(command)
    warnings = read_json("runs/1/info.json")["warnings"]
    (totals_warning,) = [warning for warning in warnings if warning["kind"] == "totals"]
    message = totals_warning["message"]
    n_totals = len(WITH_TOTALS[kind]) - len(sales())
    assert f"have {n_totals} row" in message
    assert "drop_rows=" in done.err

    assert cli(command, *advice_of(message)).status == 0
    info = read_json("runs/2/info.json")
    real_rows = load_text(sales().to_csv(index=False))
    assert info["data"]["sha256"] == real_rows.sha256
    warning_kinds = [warning["kind"] for warning in info.get("warnings", [])]
    assert "totals" not in warning_kinds


def cautions_of(frame, **keys):
    return load_text(frame.to_csv(index=False), **keys).cautions


def test_following_the_advice_on_a_public_table_keeps_only_its_real_rows(cli):
    path = outside_file("awkward/cdc_wonder.txt")
    (caution,) = load_file(path, "Deaths").cautions
    assert "23 rows of totals, first at line 7" in caution.message
    cli(f"forest with data={path} target=Deaths n_trees=2", *advice_of(caution.message))
    assert read_json("runs/1/info.json")["data"]["rows"] == 110


@pytest.mark.parametrize(("label", "n_cautions"), [("Total", 1), ("All ages", 1), ("Utopia", 0)])
def test_a_rough_sum_is_a_total_only_if_its_label_says_so(label, n_cautions):
    # The total includes a row that the table does not show, so it is a little above the sum.
    with_withheld_part = joined(sales(), pd.DataFrame([{"visits": 700, "y": 20}]))
    frame = joined(sales(), total(with_withheld_part, region=label))
    assert len(cautions_of(frame)) == n_cautions


def test_a_total_is_found_among_numbers_alone():
    frame = WITH_TOTALS["last"][["visits", "y"]]
    (caution,) = cautions_of(frame)
    # With no label to go by, the advice names the row by its visits, in single quotes.
    assert f"visits={sales().visits.sum()}'" in caution.message


def test_a_total_is_found_among_numbers_with_thousands_marks():
    frame = WITH_TOTALS["last"].copy()
    frame["y"] = [f"${number:,}" for number in frame.visits]
    assert len(cautions_of(frame.drop(columns="visits"))) == 1


def test_rows_that_lack_a_target_count_towards_a_total():
    frame = WITH_TOTALS["last"].copy()
    frame.iloc[:5, -1] = np.nan  # the last column is the target
    assert len(cautions_of(frame)) == 1


def test_a_total_that_lacks_a_target_needs_no_warning():
    frame = joined(sales(), total(sales(), region="Total", y=np.nan))
    assert cautions_of(frame) == []


def test_a_row_called_total_that_is_no_sum_brings_a_note_and_no_warning():
    frame = joined(sales(), pd.DataFrame([{"region": "Total", "visits": 5000, "y": 120}]))
    data = load_text(frame.to_csv(index=False))
    assert data.cautions == []
    notes = str(data.notes).replace("\\", "")  # str() of a list may escape the quotes in its items
    assert "drop_rows='region=Total'" in notes


def test_small_counts_that_add_up_by_accident_are_no_totals():
    assert load_text("kind,y\na,1\nb,2\na,3\nb,4\ne,10\n").cautions == []  # 1 + 2 + 3 + 4 = 10


def test_weights_that_balance_two_classes_are_no_totals():
    labels = [0] * 300 + [1] * 70
    weights = [1 / labels.count(label) for label in labels]
    assert cautions_of(pd.DataFrame({"w": weights, "y": labels})) == []


def test_a_total_in_a_column_of_years_is_refused_with_advice_that_drops_it(cli):
    years = sales().assign(region=range(2000, 2018))
    joined(years, total(years, region="Total")).to_csv("t.csv", index=False)
    info = recorded_after_advice(cli, "forest with data=t.csv target=y n_trees=2")
    assert info["data"]["rows"] == 18


def test_the_advice_adds_to_the_drop_rows_that_the_user_has_set():
    frame = joined(WITH_TOTALS["last"], pd.DataFrame([{"shop": "test", "visits": 5, "y": 1}]))
    (caution,) = cautions_of(frame, drop_rows="shop=test")
    assert advice_of(caution.message) == ["drop_rows=[shop=test,region=Total]"]


@pytest.mark.parametrize(
    ("drop_rows", "n_rows_left"),
    [("b=p", 21), ("B = q", 21), ("a=0.50", 39), ("b=", 39), (["b=", "a=0.5", "b=x=1"], 37)],
)
def test_drop_rows_leaves_out_the_rows_with_a_value(drop_rows, n_rows_left):
    # Of the 40 rows, b is "p" in 19, "q" in 19, missing in one and "x=1" in one.
    # Only the first row has a = 0.5.
    content = small_csv({3: "7.5,NA,1", 4: "14.5,x=1,0"})
    assert len(load_text(content, drop_rows=drop_rows).y) == n_rows_left


def test_drop_rows_tells_long_ids_apart():
    first_id = 10**18  # as floats, this and the next ids would be equal
    rows = [f"{first_id + row},{row},{row}\n" for row in range(4)]
    data = load_text("who,x,y\n" + "".join(rows), drop_rows=f"who={first_id + 1}")
    assert data.y.tolist() == [0, 2, 3]


def test_rows_keep_their_numbers_in_both_files():
    Path("test.csv").write_text("a,b,y\n1,x,0\n2,p,1\n")
    data = load_text(small_csv({2: "1,x,0"}), drop_rows="b=x", test_data="test.csv")
    # Row 1 of each file has b=x, so it is dropped.
    training_numbers = list(range(2, 41))
    test_numbers = [2]
    assert data.row_numbers.tolist() == training_numbers + test_numbers


def test_test_data_need_not_have_the_column_of_drop_rows():
    Path("test.csv").write_text("a,y\n1,0\n2,1\n")
    data = load_text(small_csv({2: "1,x,0"}), drop="b", drop_rows="b=x", test_data="test.csv")
    assert data.n_test_rows == 2


@pytest.mark.parametrize(
    ("drop_rows", "cause"),
    [
        ("b", "COLUMN=VALUE"),
        ("c=p", "unknown drop_rows column 'c'"),
        ("b=P", "no row .* has 'P' in column 'b'"),
        ("a>=3", "unknown drop_rows column 'a>'"),
        (["b=p", "b=q"], "every row"),
    ],
)
def test_a_wrong_drop_rows_is_refused(drop_rows, cause):
    with pytest.raises(InputError, match=cause):
        load_text(small_csv(), drop_rows=drop_rows)


def test_predict_leaves_rows_out_only_if_asked(cli):
    WITH_TOTALS["first, with an ordinary label"].to_csv("t.csv", index=False)
    run("forest", data="t.csv", target="y", drop_rows="region=Utopia", n_trees=2)
    _header, utopia, *others = cli("predict last t.csv").out.splitlines()
    assert utopia.startswith("Utopia")
    _header, *kept = cli("predict last t.csv with drop_rows=region=Utopia").out.splitlines()
    assert kept == others


def test_a_run_from_before_drop_rows_existed_reruns_with_its_totals(cli):
    WITH_TOTALS["last"].to_csv("t.csv", index=False)
    run("forest", data="t.csv", target="y", n_trees=2)
    edit_json("runs/1/config.json", lambda config: config.pop("drop_rows"))
    assert cli("rerun 1").status == 0


ARBITRARY_FEATURE = np.arange(60) % 7


def test_one_row_that_adds_up_among_many_is_no_subtotal():
    amounts = np.random.default_rng(0).integers(10**6, 10**7, 60)
    amounts[30] = amounts[28] + amounts[29]
    frame = pd.DataFrame({"x": ARBITRARY_FEATURE, "y": amounts})
    assert cautions_of(frame) == []


@pytest.mark.parametrize(
    "remarks",
    [
        {30: "I went for the total of my two best guesses here"},
        {10: "Total luck", 20: "Sum of all fears", 30: "Total guess"},
    ],
)
def test_an_accidental_sum_is_no_total_even_if_free_text_says_total(remarks):
    amounts = np.random.default_rng(0).integers(100, 900, 60)
    amounts[30] = amounts[28] + amounts[29]
    why = [remarks.get(row, "No reason") for row in range(60)]
    frame = pd.DataFrame({"why": why, "x": ARBITRARY_FEATURE, "y": amounts})
    assert cautions_of(frame) == []


def test_the_double_of_a_repeated_amount_is_not_taken_for_a_total():
    amounts = np.random.default_rng(0).integers(10**6, 10**7, 20)
    y = np.outer(amounts, [1, 1, 2]).ravel()  # each amount twice, and then its double
    frame = pd.DataFrame({"x": ARBITRARY_FEATURE, "y": y})
    assert cautions_of(frame) == []
