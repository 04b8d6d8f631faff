"""The HTML page that `report` writes, as text and in a browser."""

from pathlib import Path

import pytest
from conftest import ROOT, run
from made_up_runs import in_sweep, write_run

from experiments.views import figures

SCRIPT = "<script>alert(1)</script>"
BAD_MATH_TEXT = "$a^{"  # matplotlib reads what lies between dollar signs as a formula
BOSTON = ROOT / "experiments/tables/data/boston.csv"
PHONE = {"width": 390, "height": 800}


def open_report(cli, browser, options=""):
    """Write a report, and return its page and a list of problems.

    While the page is open, each console message, error, dialog and request for another file is
    appended to the list.
    """
    assert cli(f"report {options}").status == 0
    address = Path("report.html").resolve().as_uri()
    problems = []

    def note_request(request):
        if request.url != address and not request.url.startswith("data:"):
            problems.append(request.url)

    page = browser.new_page(viewport={"width": 1250, "height": 900})
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda problem: problems.append(problem))
    page.on("request", note_request)
    page.goto(address)
    return page, problems


def column_of_results(page):
    return page.locator("#runs td:nth-child(4)").all_inner_texts()


def test_the_report_gives_conclusions_and_charts_offline_and_fits_a_phone(cli, browser):
    run("hr_forest", seed=1)
    run("hr_forest", "published", seed=1)
    cli("sweep linear_regression lr=0.001,0.01,0.1,9 seed=1,2")
    page, problems = open_report(cli, browser)

    conclusions = " ".join(page.locator(".answer").all_inner_texts())
    assert "Its lead over gini=unweighted voting=hard is real" in conclusions
    assert "lr=9" in conclusions
    assert "not paired" not in conclusions
    # An image that has failed to load has a naturalWidth of 0.
    loaded_alts_js = "images => images.filter(each => each.naturalWidth).map(each => each.alt)"
    alt_texts = page.eval_on_selector_all("img", loaded_alts_js)
    for name in ("lr", "train.loss", "valid.loss", "fold.accuracy"):
        assert f"Chart of {name}" in alt_texts
    assert problems == []
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_markup_in_a_users_table_or_comment_is_shown_as_plain_text(cli, browser):
    rows = []
    for number in range(60):
        x = number % 7
        label = SCRIPT if x < 4 else BAD_MATH_TEXT
        rows.append(f"{x},{label}")
    Path("table.csv").write_text("\n".join(["x,$y$", *rows]))
    assert cli("forest with data=table.csv target=$y$ n_trees=3 -c", SCRIPT).status == 0
    page, problems = open_report(cli, browser)
    assert SCRIPT in page.inner_text("#runs")
    assert SCRIPT in page.inner_text(".confusion")
    assert problems == []


def test_a_click_sorts_by_number_with_blanks_last(cli, browser):
    for run_id, result in enumerate([9, None, 10_000, -1], start=1):
        write_run(run_id, result=result)
    page, problems = open_report(cli, browser)
    page.click("#runs button:text('result')")
    assert column_of_results(page) == ["-1.0000", "9", "10,000", "-"]
    page.click("#runs button:text('result')")
    assert column_of_results(page) == ["10,000", "9", "-1.0000", "-"]
    assert problems == []


@pytest.mark.usefixtures("unrendered")
def test_each_target_has_its_own_section_even_if_the_first_run_failed(cli):
    assert cli(f"linear_regression with data={BOSTON} target=MEDV lr=99").status == 1  # diverges
    for target in ("MEDV", "CHAS"):  # a number, scored by r2, and a class, scored by accuracy
        for n_trees in (1, 20):
            run("forest", data=str(BOSTON), target=target, n_trees=n_trees, seed=1)
    assert cli("report").status == 0
    page = Path("report.html").read_text()
    assert page.count("Its lead over") == 2  # once for each target
    assert "not tested" not in page
    assert "diverged" in page
    assert "Chart of fold.r2" in page
    assert "Chart of fold.accuracy" in page


def test_a_report_replaces_a_report(cli):
    write_run(1)
    cli("report --title First")
    cli("report --title Second")
    assert "<h1>Second</h1>" in Path("report.html").read_text()


def test_a_report_replaces_no_other_file(cli):
    write_run(1)
    Path("data.csv").write_text("a,b")
    assert cli("report -o data.csv").is_refusal("not a report")
    assert Path("data.csv").read_text() == "a,b"


def test_charts_have_titles_and_captions_and_a_phone_shows_conclusions_at_the_top(cli, browser):
    run("hr_forest", seed=1)
    page, problems = open_report(cli, browser)
    n_charts = page.locator("img").count()
    assert n_charts >= 10
    for part in ("h4", "figcaption"):
        texts = page.locator(f"figure {part}").all_inner_texts()
        non_empty = [text for text in texts if text]
        assert len(non_empty) == n_charts
    calibration_chart = page.inner_text("figure:has([alt$=calibration])")
    assert "The probabilities of left" in calibration_chart  # "left" is the positive class
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    first_conclusion_box = page.locator(".answer li").first.bounding_box()
    assert first_conclusion_box["y"] < PHONE["height"]  # it starts on the first screen
    assert problems == []


def write_study():
    """Write the runs of a study in which the method `new` beats `old` on each of three tasks."""
    score_of_task = {"b": 0.5, "c": 0.25, "a": 0.75}
    lead_of_method = {"old": 0, "new": 0.1}
    cells = [(task, method) for task in score_of_task for method in lead_of_method]
    for run_id, (task, method) in enumerate(cells, start=1):
        meta = in_sweep("abc")
        meta["sweep"] |= {"is_study": True, "parameters": {"task": task, "method": method}}
        write_run(run_id, result=score_of_task[task] + lead_of_method[method], meta=meta)


def test_a_study_names_its_winner_and_keeps_its_summary_below_the_sorted_tasks(cli, browser):
    write_study()
    page, problems = open_report(cli, browser)
    assert page.inner_text(".answer p").startswith("Best by mean rank: new")
    page.click(".study button:text('old')")  # sorts the tasks by that method's score, lowest first
    first_column = page.locator(".study td:first-child").all_inner_texts()
    assert first_column[:4] == ["c", "b", "a", "mean rank"]
    assert problems == []


def test_a_sweeps_heading_appears_once(cli):
    write_run(1, result=1, meta=in_sweep("abc"))
    cli("report")
    assert Path("report.html").read_text().count("Sweep abc") == 1


def test_a_result_that_is_no_score_is_shown_in_the_table_of_runs(cli):
    write_run(1, result={"winner": "blue"})
    cli("report")
    assert "{winner:blue}" in Path("report.html").read_text()


@pytest.mark.parametrize("values", [[5, 10], [1, 2, 20], [7, 8]])
def test_a_chart_of_an_integer_parameter_has_integer_ticks(unrendered, values):
    figures.score_against_parameter(values, scores=values, key="depth", score_name="score")
    figure = unrendered[0]
    ticks = figure.axes[0].get_xticks()
    assert len(ticks) > 1
    assert all(tick == round(tick) for tick in ticks)


@pytest.mark.parametrize(
    ("options", "shown"), [("", "9"), ("--metric result", "9"), ("--metric gain", "5")]
)
def test_the_table_of_runs_shows_the_score_that_was_asked_for(cli, browser, options, shown):
    write_run(1, result=9, info={"gain": 5})
    page, _ = open_report(cli, browser, options)
    assert column_of_results(page) == [shown]
