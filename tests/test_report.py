from pathlib import Path

from conftest import ROOT, run
from made_up_runs import write_run

SCRIPT = "<script>alert(1)</script>"
BOSTON = ROOT / "experiments/tables/data/boston.csv"


def open_report(cli, browser):
    """The page, and a list that gains each error and each request for something outside it."""
    assert cli("report").status == 0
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


def test_the_report_gives_answers_and_charts_offline_and_fits_a_phone(cli, browser):
    run("hr_forest", seed=1)
    run("hr_forest", "published", seed=1)
    cli("sweep linear_regression lr=0.001,0.01,0.1,9 seed=1,2")
    page, problems = open_report(cli, browser)

    answers = " ".join(page.locator(".answer").all_inner_texts())
    assert "Its lead over gini=unweighted voting=hard is real" in answers
    assert "lr=9" in answers
    assert "not paired" not in answers
    of_loaded_images = "images => images.filter(each => each.naturalWidth).map(each => each.alt)"
    charts = page.eval_on_selector_all("img", of_loaded_images)
    for name in ("lr", "train.loss", "valid.loss", "fold.accuracy"):
        assert f"Chart of {name}" in charts
    assert problems == []
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_users_text_stays_text(cli, browser):
    labels = [SCRIPT, "$a^{"]
    rows = [f"{number % 7},{labels[number % 7 // 4]}" for number in range(60)]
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


def test_each_table_and_measure_has_its_own_section_whatever_failed_first(cli):
    assert cli(f"linear_regression with data={BOSTON} target=MEDV lr=99").status == 1
    for target in ("MEDV", "CHAS"):
        for n_trees in (1, 20):
            run("forest", data=str(BOSTON), target=target, n_trees=n_trees, seed=1)
    assert cli("report").status == 0
    page = Path("report.html").read_text()
    assert page.count("Its lead over") == 2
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
