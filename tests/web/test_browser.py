"""The report and the live page, in headless Chromium."""

import csv
import shutil

import pytest
from kinds import AB, HOSTILE, KINDS, hill, hostile, mixed, told
from playwright.sync_api import expect, sync_playwright
from serving import TOKEN, served

import sondage as sd

pytestmark = pytest.mark.slow

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
DRAW_ALL = "dispatchEvent(new Event('beforeprint'))"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("No chromium is on the PATH, so the pages are not tested.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


@pytest.fixture
def page(browser):
    """Its scripts must not fail, be blocked, or call for anything from elsewhere."""
    page, faults = browser.new_page(), []
    own = ("file:", "blob:", "data:", "http://127.0.0.1:")
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda note: "Security Policy" in note.text and faults.append(note.text))
    page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
    yield page
    page.close()
    assert not faults


def fits_its_width(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def holds_only_text(page):
    page.evaluate(DRAW_ALL)
    expect(page.locator("h1")).to_have_text(f"Maximize y{HOSTILE}")
    expect(page.locator(".ytitle").first).to_have_text(f"y{HOSTILE} ({HOSTILE})")
    expect(page.locator("#runs td").filter(has_text="script").first).to_have_text(HOSTILE)
    assert HOSTILE in page.locator(".xtick").all_text_contents()
    assert HOSTILE in page.locator(".cbtitle").last.text_content()
    page.evaluate(
        "Plotly.Fx.hover(document.querySelector('.panel'), [{curveNumber: 2, pointNumber: 0}])"
    )
    expect(page.locator(".hovertext")).to_contain_text(HOSTILE)
    return page.locator("img").count() == 0 and page.evaluate("window.hacked") is None


@pytest.mark.parametrize(("make", "width"), [(mixed, 375), (KINDS["region"][0], 1280)])
def test_every_panel_of_a_report_is_drawn(make, width, page, tmp_path):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(make().report(tmp_path / "report.html").as_uri())
    page.evaluate(DRAW_ALL)
    panels = page.locator(".panel")
    assert panels.count() > 10
    expect(panels.filter(has=page.locator(".trace, .hm"))).to_have_count(panels.count())
    assert fits_its_width(page)


def test_users_words_stay_text_in_the_report(page, tmp_path):
    campaign = hostile()
    page.goto(campaign.report(tmp_path / "report.html").as_uri())
    assert holds_only_text(page)
    with page.expect_download() as download:
        page.click("#download")
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["note"] for row in rows[:3]] == [HOSTILE, "'=1+1", ""]
    assert [float(row[HOSTILE]) for row in rows] == campaign.table()[HOSTILE]


def test_a_long_table_has_pages(page, tmp_path):
    campaign = sd.Campaign(AB, sd.Maximize("y"))
    campaign.tell([{"a": 0, "b": 0, "y": float("nan")}] * 130)
    page.goto(campaign.report(tmp_path / "report.html").as_uri())
    page.click("#later")
    expect(page.locator("#runs tbody tr")).to_have_count(30)
    expect(page.locator("#later")).to_be_disabled()


def test_a_chemist_asks_types_and_mends_while_another_works(page, tmp_path):
    campaign = told(AB, sd.Maximize("y"), hill, 8, path=tmp_path)
    with served(tmp_path) as client:
        page.goto(str(client.base_url))

        # The first answer is lost on its way, so the button is pressed again.
        page.route("**/api/ask", lambda route: route.fetch() and route.abort(), times=1)
        page.click("text=Ask for a run")
        expect(page.locator("#said")).to_contain_text("safe to press")
        page.click("text=Ask for a run")
        expect(page.locator("#said")).to_have_text("Asked for run 9.")

        reading = page.locator(".open [data-name=y]")
        reading.fill("1.5x")
        reading.press("Enter")
        expect(page.locator("#said")).to_contain_text("y must be a number")
        reading.fill("1.5")
        campaign.tell({"a": 0.5, "b": 0.5, "y": 1.9})
        expect(page.locator("header")).to_contain_text("9 done, 1 open")
        expect(reading).to_be_focused()
        reading.press("Enter")
        expect(page.locator(".open")).to_have_count(0)

        page.click("#runs tr[data-run='9']")
        expect(page.locator("#mend [data-name=y]")).to_have_value("1.5")
        page.fill("#mend [data-name=y]", "1.95")
        page.click("text=Save")
        expect(page.locator("#runs tr[data-run='9']")).to_contain_text("1.95")
        page.locator(".panel").first.scroll_into_view_if_needed()
        expect(page.locator(".panel").first.locator(".point")).to_have_count(10)
        page.close()
    assert campaign.history()[-1]["text"] == "Fixed run 9: y from 1.5 to 1.95."


def test_the_pages_behind_a_token_on_a_phone(page, tmp_path):
    campaign = hostile(path=tmp_path)
    page.set_viewport_size({"width": 375, "height": 800})
    with served(tmp_path, TOKEN) as client:
        page.goto(str(client.base_url))
        page.fill("#token input", TOKEN)
        page.click("#token button")
        expect(page.locator(".open td").first).to_have_text(HOSTILE)
        assert holds_only_text(page)
        assert fits_its_width(page)
        page.click("button[value=fail]")
        expect(page.locator("#said")).to_have_text("Run 9 is now failed.")

        page.click("nav >> text=API")
        page.click("[data-path='/api/ask'] button")
        expect(page.locator("[data-path='/api/ask'] pre")).to_contain_text('"run": 10')
        assert fits_its_width(page)
        page.close()
    assert len(campaign.pending) == 1


def test_a_censored_reading_is_typed_shown_and_mended(page, tmp_path):
    campaign = sd.Campaign({"x": (0, 1)}, sd.Minimize("y"), path=tmp_path)
    campaign.ask()
    with served(tmp_path) as client:
        page.goto(str(client.base_url))
        page.locator("form.open [data-name=y]").fill("< 0.05")
        page.locator("form.open [value=tell]").click()
        page.locator("#runs td").filter(has_text="<0.05").click()
        expect(page.locator("#mend [data-name=y]")).to_have_value("<0.05")
        page.locator("#mend [data-name=y]").fill(">99")
        page.locator("#mend [value=fix]").click()
        expect(page.locator("#runs td").filter(has_text=">99")).to_have_count(1)
