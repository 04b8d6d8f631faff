from pathlib import Path

from conftest import ROOT, run

SCRIPT = "<script>alert(1)</script>"


def test_the_report_works_offline_and_users_text_stays_text(cli, browser):
    Path("t.csv").write_text(
        "x,$y$\n" + "".join(f"{i % 7},{SCRIPT if i % 7 > 3 else '$a^{'}\n" for i in range(60))
    )
    assert cli("forest with data=t.csv target=$y$ n_trees=3 -c", SCRIPT).status == 0
    run("hr_forest", seed=1)
    run("hr_forest", "published", seed=1)
    cli("sweep linear_regression lr=0.001,0.01,0.1,9 seed=1,2")
    assert cli("report -o out.html").status == 0

    page, problems, requests = browser.new_page(viewport={"width": 1250, "height": 900}), [], []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda problem: problems.append(problem))
    page.on("request", lambda request: requests.append(request.url))
    address = Path("out.html").resolve().as_uri()
    page.goto(address)
    page.screenshot(path="report.png", full_page=True)

    assert SCRIPT in page.inner_text("#runs") and SCRIPT in page.inner_text(".confusion")
    answers = " ".join(page.locator(".answer").all_inner_texts())
    assert "Its lead over gini=unweighted voting=hard is real" in answers and "lr=9" in answers
    assert "not paired" not in answers
    charts = page.eval_on_selector_all(
        "img", "images => images.filter(i => i.naturalWidth).map(i => i.alt)"
    )
    assert {
        "Chart of lr",
        "Chart of train.loss",
        "Chart of valid.loss",
        "Chart of fold.accuracy",
    } <= set(charts)
    for is_falling in (False, True):
        page.click("#runs button:text('result')")
        results = [
            float(text)
            for text in page.locator("#runs td:nth-child(4)").all_inner_texts()
            if text != "-"
        ]
        assert len(results) == 9 and results == sorted(results, reverse=is_falling)
    assert problems == [] and [url for url in requests if not url.startswith("data:")] == [address]
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_each_table_and_measure_has_its_own_section_whatever_failed_first(cli):
    table = ROOT / "experiments/tables/data/boston.csv"
    assert cli(f"linear_regression with data={table} target=MEDV lr=99").status == 1
    for target in ("MEDV", "CHAS"):
        for n_trees in (1, 20):
            run("forest", data=str(table), target=target, n_trees=n_trees, seed=1)
    assert cli("report").status == cli("report").status == 0
    page = Path("report.html").read_text()
    assert page.count("Its lead over") == 2 and "not tested" not in page and "diverged" in page
    assert "Chart of fold.r2" in page and "Chart of fold.accuracy" in page
    Path("data.csv").write_text("a,b")
    assert (
        cli("report -o data.csv").is_refusal("not a report")
        and Path("data.csv").read_text() == "a,b"
    )
