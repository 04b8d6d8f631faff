from pathlib import Path

from conftest import run

SCRIPT = "<script>alert(1)</script>"


def test_the_report_works_offline_and_users_text_stays_text(cli, browser):
    Path("t.csv").write_text("x,$y$\n" + "".join(f"{i % 7},{SCRIPT if i % 7 > 3 else '$a^{'}\n" for i in range(60)))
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
    assert "Run 3 against run 2" in page.inner_text("body")
    charts = page.eval_on_selector_all("img", "images => images.filter(i => i.naturalWidth).map(i => i.alt)")
    assert {"Chart of lr", "Chart of train.loss", "Chart of valid.loss", "Chart of fold.accuracy"} <= set(charts)
    for is_falling in (False, True):
        page.click("#runs button:text('result')")
        results = [float(text) for text in page.locator("#runs td:nth-child(4)").all_inner_texts() if text != "-"]
        assert len(results) == 9 and results == sorted(results, reverse=is_falling)
    assert problems == [] and [url for url in requests if not url.startswith("data:")] == [address]
