import os

import pytest

pytestmark = pytest.mark.system


def test_the_page_on_a_phone(station, program):
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    station.write(pumps=("p1", "p2"), web_keys="acknowledge = true")
    station.start()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program("chromium"), chromium_sandbox=os.geteuid() != 0
        )
        page = browser.new_page(viewport={"width": 360, "height": 740}, is_mobile=True)
        asked, errors = [], []
        page.on("request", lambda request: asked.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(station.url)
        expect(page.locator(".status")).to_have_text(["healthy", "healthy"])

        station.set_error(3, "p2")
        card = page.locator(".alarming")
        expect(card.locator(".name")).to_have_text("p2")
        expect(card.locator("figcaption")).to_contain_text("<b>kPa</b>")
        expect(page.locator("#events li").last).to_contain_text("<b>kPa</b>, expected")
        for line in (".band", ".faulty"):
            expect(card.locator(f"{line}[d^=M]")).to_have_count(1)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        with page.expect_download() as download:
            page.get_by_role("link", name="snapshot").last.click()
        assert download.value.path().read_text(encoding="utf-8").startswith("time,u0,y0")
        card.get_by_role("button").click()
        expect(card).to_contain_text("Acknowledged")

        station.close()
        expect(page.locator(".status")).to_have_text(["no contact", "no contact"])
        expect(page.locator("main")).not_to_contain_text("as expected")
        assert errors == []
        assert all(url.startswith(station.url) for url in asked)
