"""The playground in a real browser, opened as a file. `playground/build` must have run."""

import re
import urllib.parse

import pytest
from playwright.sync_api import expect

JOB = 'job "a" { accelerator = "tpu-v5e", topology = 4x4, image = "example.com/a:1" }'

expect.set_options(timeout=20_000)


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
        expect(page.get_by_role("status"), path).to_have_text(re.compile("^(Builds|Nothing to build)$"))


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


POD = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec: {containers: [{name: a, image: example.com/a:1}]}\n"


def source(page):
    return page.get_by_role("textbox", name="Source")


def copied(page):
    page.get_by_role("button", name="Copy", exact=True).click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    return page.evaluate("navigator.clipboard.readText()")


def test_no_text_is_lost_to_an_example_a_link_or_a_reload(page):
    write(page, JOB)
    page.get_by_label("Open an example").select_option("training/finetune.accel")
    expect(source(page)).to_contain_text("training {")
    page.get_by_text("Check YAML").click()
    write(page, POD + "# mine")
    page.evaluate("location.hash = 'path=training%2Ffinetune.accel&text=%23+theirs'")
    expect(source(page)).to_have_text("# theirs")
    page.reload()
    expect(source(page)).to_have_text("# theirs")
    page.get_by_text("Check YAML").click()
    expect(source(page)).to_contain_text("# mine")
    page.get_by_label("Open an example").select_option(index=0)
    expect(source(page)).to_have_text(JOB)


def test_the_address_never_holds_the_text(page):
    address = page.url
    write(page, JOB + " # hf_secret")
    expect(page.locator("#output")).to_contain_text("kind: Service")
    page.get_by_role("button", name="Copy link").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.url == address and "#" not in address
    assert page.evaluate("localStorage.length") == 0


def test_what_was_not_checked_is_not_called_right(page):
    page.get_by_text("Check YAML").click()
    for text, status in [("hello", "Nothing was checked"), (POD, "No mistakes found"), ("a: 1", "Nothing was checked")]:
        write(page, text)
        expect(page.get_by_role("status")).to_have_text(status)
    warned = POD.replace("{name: a}", "{name: a, name: b}")
    write(page, "---\n".join([warned] * 120 + [POD.replace(", image: example.com/a:1", "")]))
    expect(page.get_by_role("status")).to_have_text("1 error")
    expect(page.locator("#findings li").first).to_contain_text("image")
    expect(page.locator("#findings")).to_contain_text("21 more findings")


def test_yaml_in_job_mode_is_pointed_to_the_other(page):
    write(page, POD)
    page.get_by_role("button", name="Check it as YAML").click()
    expect(page.get_by_role("status")).to_have_text("No mistakes found")


def test_copy_gives_all_of_one_destination_and_nothing_stale(page):
    clusters = """cluster "k" { pool "p" { accelerator = "l4" } }
        cluster "s" { scheduler = "slurm", pool "p" { accelerator = "cpu" } }
        job "b" { accelerator = "cpu", command = "true", cluster = "s" }
        for i in range(60) { job "j\\(i)" { accelerator = "l4", image = "example.com/a:1" } }"""
    write(page, clusters)
    expect(page.locator("#output")).to_contain_text("#SBATCH")
    assert "apiVersion" not in copied(page)
    page.get_by_label("Files").select_option(index=1)
    manifests = copied(page)
    assert manifests.count("kind: Job") == 60 and "#SBATCH" not in manifests
    write(page, clusters + " {")
    expect(page.get_by_role("status")).to_have_text("1 error")
    expect(page.locator("#copy")).to_be_disabled()


def test_a_new_error_comes_into_sight(page):
    page.locator(".results").evaluate("pane => pane.scrollTo(0, 2000)")
    write(page, JOB.replace("4x4", "3x3"))
    expect(page.locator("#findings li")).to_be_in_viewport()


def test_without_a_clipboard_the_text_is_offered(page):
    page.evaluate("Object.defineProperty(navigator, 'clipboard', {value: undefined})")
    page.get_by_role("button", name="Copy", exact=True).click()
    assert "kind: ConfigMap" in page.get_by_role("dialog").get_by_role("textbox").input_value()


def test_a_compiler_that_does_not_load_says_so(page):
    page.add_init_script("WebAssembly.compile = () => Promise.reject(new Error('turned off'))")
    page.reload()
    expect(page.get_by_role("status")).to_have_text("No compiler")
    expect(page.locator("#findings")).to_contain_text("turned off")


def test_figures_are_written_as_people_say_them(page):
    training = 'training { model = "llama-3.1-8b", method = "lora", sequence = 1024, tokens = 4.9e5 }'
    job = f'job "a" {{ machine_type = "a3-highgpu-1g", image = "example.com/a:1", {training} }}'
    write(page, job)
    expect(page.locator("dd", has_text="minute")).to_have_text("about 1 minute")
    write(page, job.replace("training", "array = 10, array_limit = 2, training"))
    expect(page.locator("#plan")).to_contain_text("Time of all 10 runsabout 6 minutes")


def test_a_script_is_checked(page):
    write(page, "#!/bin/bash\n#SBATCH --gpus=1 --cpus_per_task=8\nsrun python a.py\n")
    page.get_by_role("button", name="Check it as a script").click()
    page.locator("li", has_text="slurm-option").get_by_role("button", name="Fix").click()
    expect(page.get_by_role("status")).to_have_text("No mistakes found")
    write(page, "srun python a.py")
    expect(page.get_by_role("status")).to_have_text("Nothing was checked")


def test_a_log_is_explained(page):
    page.get_by_text("Explain a log").click()
    expect(page.get_by_role("status")).to_have_text("1 error")
    expect(page.locator(".cm-lintRange-error")).to_contain_text("out of memory")
    write(page, "step 1: loss 2.0")
    expect(page.get_by_role("status")).to_have_text("No known symptom")
