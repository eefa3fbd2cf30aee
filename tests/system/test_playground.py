"""The playground in a real browser, opened as a file. `playground/build` must have run."""

import shutil
import urllib.parse

import pytest
from playwright.sync_api import expect, sync_playwright

JOB = 'job "a" { accelerator = "tpu-v5e", topology = 4x4, image = "example.com/a:1" }'
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def page(browser, root):
    """The open page. It must end without an error in its script, and without a request to the outside."""
    context = browser.new_context(offline=True, permissions=["clipboard-read", "clipboard-write"])
    page, faults = context.new_page(), []
    page.on("pageerror", faults.append)
    page.on("request", lambda request: request.url.startswith(("file:", "data:", "blob:")) or faults.append(request))
    page.goto((root / "target/playground/index.html").as_uri())
    expect(page.get_by_role("status")).to_have_text("Builds")
    yield page
    context.close()
    assert faults == []


def write(page, text):
    page.get_by_role("textbox", name="Source").fill(text)


def test_the_first_example_shows_its_plan_and_its_manifests(page):
    expect(page.get_by_role("img", name="Memory: weights")).to_be_visible()
    expect(page.locator("#plan")).to_contain_text("Tokens a second")
    expect(page.locator("#output")).to_contain_text("kind: ConfigMap")


def test_a_mistake_is_underlined_and_its_text_stays_text(page):
    write(
        page, "# 😀\n" + JOB.replace('"a" {', '"a" { args = ["😀"],').replace("4x4", "3x3") + "\nlet b = file('<b>x')"
    )
    expect(page.locator(".cm-lintRange-error").first).to_have_text("3x3")
    expect(page.locator("#findings")).to_contain_text("<b>x")
    assert page.locator("#findings p b").count() == 0


def test_every_example_builds(page):
    paths = page.locator("option").evaluate_all("options => options.map(option => option.value)")
    assert len(paths) > 30
    for path in (path for path in paths if path.endswith(".accel")):
        page.get_by_label("Open an example").select_option(path)
        expect(page.get_by_role("status"), path).to_have_text("Builds")


def test_yaml_is_checked_and_fixed_by_keyboard(page):
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    expect(page.get_by_role("status")).to_have_text("2 errors")
    # Past the menu, the link and the editor.
    for _ in range(4):
        page.keyboard.press("Tab")
    page.locator("li", has_text="shared-memory").get_by_role("button", name="Fix").press("Enter")
    expect(page.locator("#editor")).to_contain_text("/dev/shm")
    expect(page.get_by_role("status")).to_have_text("1 error")


def test_a_link_holds_the_text(page):
    text = JOB + " # 训练 & more+"
    write(page, text)
    page.get_by_role("button", name="Copy link").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    link = page.evaluate("navigator.clipboard.readText()")
    assert urllib.parse.parse_qs(urllib.parse.urlsplit(link).fragment)["text"] == [text]
    other = page.context.new_page()
    other.goto(link)
    expect(other.get_by_role("textbox", name="Source")).to_have_text(text)


def test_a_runaway_program_can_be_typed_over_and_ends_at_its_limit(page):
    endless = "let l = range(1000000)\nfor i in l { for j in l {} }"
    for text, status in [(endless, "Compiling…"), (JOB, "Builds"), (endless, "1 error")]:
        write(page, text)
        expect(page.get_by_role("status")).to_have_text(status)
        page.wait_for_timeout(300)
    expect(page.locator("#findings")).to_contain_text("E004")
    write(page, "let a = " + "[" * 20_000)
    expect(page.locator("#findings")).not_to_contain_text("steps")
    write(page, JOB)
    expect(page.get_by_role("status")).to_have_text("Builds")


def test_it_fits_a_phone_and_follows_the_theme(page):
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light
