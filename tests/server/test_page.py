import shutil

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from samples import EXAMPLE

QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"
SEND = """([bytes, kind]) => {
  const data = new DataTransfer();
  data.items.add(new File([new Uint8Array(bytes)], "sent.jpg", { type: "image/jpeg" }));
  document.dispatchEvent(
    kind === "drop" ? new DragEvent(kind, { dataTransfer: data }) : new ClipboardEvent(kind, { clipboardData: data }));
}"""


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        expect.set_options(timeout=30_000)
        yield playwright.chromium.launch(executable_path=program, args=QUIET.split())


@pytest.fixture
def page(browser, address):
    page = browser.new_page(viewport={"width": 360, "height": 740})
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("filechooser", lambda _: None)  # the browser starts to report these some time after it is first asked
    page.goto(address)
    yield page
    page.close()
    assert all(url.startswith((address, "blob:", "data:")) for url in requests)
    assert not errors


def test_a_photo_is_cut_compared_explained_and_downloaded_by_keyboard_on_a_phone(page):
    name = "<img src=x onerror=alert(1)>" + "long" * 20 + ".jpg"
    page.keyboard.press("Tab")
    with page.expect_file_chooser() as chooser:
        page.keyboard.press("Space")
    chooser.value.set_files({"name": name, "mimeType": "image/jpeg", "buffer": EXAMPLE.read_bytes()})
    expect(page.get_by_role("status")).to_contain_text("Confidence")
    expect(page.locator("article h2")).to_have_text(name)
    page.get_by_role("slider").press("End")
    expect(page.locator(".compare")).to_have_css("--split", "100%")
    page.keyboard.press("Tab")
    with page.expect_download() as download:
        page.keyboard.press("Enter")
    assert Image.open(download.value.path()).getextrema()[3] == (0, 255)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".stages")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.parametrize("kind", ["drop", "paste"])
def test_a_photo_can_be_dropped_or_pasted_and_given_a_background(page, kind):
    page.evaluate(SEND, [list(EXAMPLE.read_bytes()), kind])
    expect(page.get_by_role("status")).to_contain_text("Confidence")
    page.select_option("#background", "black")
    expect(page.locator("article")).to_have_attribute("aria-busy", "false")
    with page.expect_download() as download:
        page.get_by_role("link").click()
    assert Image.open(download.value.path()).getpixel((330, 20)) == (0, 0, 0)


def test_a_bad_file_shows_its_cause(page):
    page.evaluate(SEND, [[1, 2, 3], "drop"])
    expect(page.get_by_role("status")).to_contain_text("not a photo")
