"""Looking through runs and sweeps on the dashboard, as a researcher does."""

import contextlib
import shutil

import pytest
from playwright.sync_api import expect

from rpent.records.run import Run
from tests.support.browser import (
    MARKUP,
    assert_only_text,
    click,
    look,
    opened,
    shows,
    stands,
    watching,
)
from tests.support.processes import started
from tests.support.stored_run import backdate, begun, stored_run
from tests.support.stored_sweep import stored_sweep

pytestmark = pytest.mark.usefixtures("listed_with_the_dashboard")


@pytest.fixture
def logs(dashboard):
    yield dashboard.folder
    for folder in dashboard.folder.glob("[!.]*"):
        shutil.rmtree(folder)


@contextlib.contextmanager
def at_the_list(browser, dashboard):
    with opened(browser, dashboard.link) as page:
        page.get_by_role("link", name="Earlier runs").click()
        yield page


def entry(page, text):
    return page.locator(".entries a", has_text=text)


def scrolled(page, selector):
    return page.locator(selector).evaluate("node => Math.round(node.scrollTop)")


def scroll(page, selector, top):
    page.locator(selector).evaluate(
        "(node, top) => new Promise((done) => {"
        "node.addEventListener('scroll', done); node.scrollTo(0, top)})",
        top,
    )


def sweeping(dashboard, stage, flags):
    """`rpent eval` on the slider, whose recipe solves tasks 1 and 2, and half of 3."""
    (recipe := stage / "recipe.jsonl").write_text('{"action": "slide", "steps": 3}\n')
    words = ["--robot", "slider", "--planner", "replay", "--recipe", recipe, "--stage", stage]
    folder = dashboard.folder / "rail"
    return started(
        "eval", *words, "--output-dir", folder, *flags.split(), PYTHONPATH=dashboard.path
    )


def test_sweeps_are_told_apart_and_one_that_is_cut_short_has_no_rate(browser, dashboard, logs):
    stored_sweep(logs / "modelA" / "goal", model="a", max_turns=5)
    whole = stored_sweep(logs / ".first", ["solved"] * 3 + ["unsolved"] * 3, model="b", max_turns=9)
    shutil.copytree(whole, logs / "modelB" / "goal", copy_function=shutil.copy)
    with at_the_list(browser, dashboard) as page:
        for name, texts in {
            "modelA/goal": ["Interrupted", "4 of 6 episodes scored", "--max-turns 5"],
            "modelB/goal": ["3 / 6 · 50.0%", "--max-turns 9", "Mar 4, 2025"],
        }.items():
            for text in texts:
                expect(entry(page, name)).to_contain_text(text)
        expect(entry(page, "modelA/goal")).not_to_contain_text("%")
        expect(page).to_have_title("Earlier runs · rpent")
        look(page, "list")
        entry(page, "modelA/goal").click()
        shows(page, "95% interval 15.0% to 85.0%", ".figures")
        shows(page, "--model a", "main")
        expect(page).to_have_title("modelA/goal · a · short · rpent")
        assert_only_text(page)
        look(page, "sweep")
        page.get_by_role("link", name="e1: Not solved").click()
        shows(page, f"claim {MARKUP}", ".feed")
        shows(page, "Not solved", ".title")
        page.get_by_role("link", name="The whole sweep").click()
        shows(page, "4 of 6 episodes scored")

        page.get_by_role("link", name="modelB/goal").click()
        expect(page).to_have_title("modelA/goal against modelB/goal · rpent")
        page.reload()
        expect(page.locator(".figures b")).to_have_text(["50.0%", "75.0%", "+25.0"])
        page.locator(".failures").get_by_role("link", name="B", exact=True).click()
        expect(page.locator(".title .chip")).to_have_text("Solved")


@pytest.mark.slow
def test_a_button_makes_a_runs_video_or_says_why_it_cannot(browser, dashboard, logs):
    stored_run(logs / "filmed", motions=2, real=True)
    shutil.copytree(logs / "filmed", logs / "foreign")
    header = logs / "foreign/run.json"
    header.write_text(header.read_text().replace("slider", "glider"))
    with at_the_list(browser, dashboard) as page:
        entry(page, "foreign").click()
        click(page, "Render them")
        shows(page, "Rendering failed. Unknown robot 'glider'", ".offer")
        page.go_back()
        entry(page, "filmed").click()
        click(page, "Render them")
        expect(page.locator(".offer progress")).to_be_visible()
        expect(page.locator("video")).to_have_js_property("duration", 3)
        expect(page.locator(".offer")).to_be_hidden()


@pytest.mark.slow
def test_the_step_and_the_places_in_the_lists_are_kept(browser, dashboard, logs):
    for number in range(130):
        begun(logs / f"run{number}")
    backdate(stored_run(logs / "oldest").folder, "2024-01-01T00:00:00+00:00")

    def is_as_left():
        shows(page, "7", ".detail h2")
        expect(page.locator(".strip [aria-current] b")).to_have_text("7")
        expect(page.locator(".feed > li").nth(chosen)).to_be_in_viewport()
        expect(page.locator(".feed > li").last).not_to_be_in_viewport()

    with at_the_list(browser, dashboard) as page:
        click(page, "Show more")
        entry(page, "oldest").scroll_into_view_if_needed()
        scroll(page, "main", top := scrolled(page, "main") - 5)
        entry(page, "oldest").click()
        shows(page, "Not solved", ".feed")
        scroll(page, ".feed", 400)
        click(page, "Step 7")
        chosen = 8
        for leave in (page.reload, lambda: click(page, "中文")):
            leave()
            is_as_left()
        page.go_back()
        expect(entry(page, "oldest")).to_be_in_viewport()
        assert scrolled(page, "main") == pytest.approx(top, abs=80)
        page.go_forward()
        is_as_left()


@pytest.mark.slow
def test_an_episode_opens_in_a_new_tab_and_from_a_bookmark(browser, tmp_path):
    stored_sweep(tmp_path / "goal")
    with watching(tmp_path) as first, at_the_list(browser, first) as page:
        entry(page, "goal").click()
        with page.context.expect_page() as opening:
            page.get_by_role("link", name="e1: Not solved").click(button="middle")
        shows(opening.value, f"claim {MARKUP}", ".feed")
        bookmark = opening.value.url
        opening.value.close()

        # A link with a wrong token takes nothing from the other tabs.
        (stray := page.context.new_page()).goto(first.link.partition("=")[0] + "=wrong")
        page.reload()
        shows(page, "4 of 6 episodes scored")
        stray.close()
        with opened(browser, bookmark) as stranger:
            stands(stranger, "No access")

        page.goto("about:blank")
        first.terminate()
        first.wait()
        with watching(tmp_path) as second:
            page.goto(bookmark)
            stands(page, "No access")
            page.context.new_page().goto(second.link)
            shows(page, f"claim {MARKUP}", ".feed")


@pytest.mark.slow
def test_a_sweep_with_workers_and_faults_from_its_start_through_a_kill_to_its_end(
    browser, dashboard, logs, tmp_path
):
    old = stored_run(logs / "old", motions=1).folder
    (tmp_path / "t3_s1.crash").touch(), (hold := tmp_path / "t1_s1.pause").touch()
    flags = "--tasks 1,3 --seeds 0,1 --workers 2 --retries 0"
    with at_the_list(browser, dashboard) as page:
        with sweeping(dashboard, tmp_path, flags) as sweep:
            expect(entry(page, "rail")).to_contain_text("2 of 4 episodes scored")
            expect(entry(page, "rail")).to_contain_text("Running")
            entry(page, old.name).click()
            page.locator("figure button").first.click()
            expect(page.locator(".enlarged")).to_be_visible()
            stands(page, "Moving")
            page.keyboard.press("Escape")
            expect(page.locator(".enlarged")).to_have_count(0)
            expect(page.locator(".stop kbd")).to_be_hidden()

            page.go_back()
            entry(page, "rail").click()
            expect(page.locator(".grid .square")).to_have_text(["✓", "", "✓", "!"])
            look(page, "running")
            page.get_by_role("link", name="t1_s1").click()
            shows(page, "running", ".feed")
            assert Run(logs / "rail/episodes/t1_s1").all("operator") == []
            page.keyboard.press("Escape")
            stands(page, "Stopped")
            sweep.kill()
        hold.unlink()
        stands(page, "No robot is running")
        shows(page, "The operator stopped it", ".feed")
        page.go_back()
        shows(page, "Interrupted", ".facts")
        page.go_forward()
        shows(page, "The operator stopped it", ".feed")

        with sweeping(dashboard, tmp_path, flags) as sweep:
            assert sweep.wait() == 3
        expect(page.locator(".title .chip")).to_have_text("Solved")
        expect(page.locator(".call .chip")).to_have_text(["task solved"])
        expect(page.locator(".feed")).not_to_contain_text("The operator stopped it")
        expect(page.locator(".note")).to_have_count(0)
        page.go_back()
        shows(page, "Faults remain", ".facts")
        shows(page, "t3_s1", ".failures")


@pytest.mark.slow
def test_a_grid_of_8000_episodes(browser, dashboard, logs):
    axes = {"suites": [f"suite{n}" for n in range(16)], "tasks": range(10), "seeds": range(50)}
    endings = ["solved", "unsolved", "solved", "solved"] * 2000
    stored_sweep(logs / "large", endings, axes=axes, pages=False)
    with at_the_list(browser, dashboard) as page:
        entry(page, "6000 / 8000 · 75.0%").click()
        expect(page.locator(".grid a")).to_have_count(8000)
        page.locator(".failures summary").click()
        expect(page.locator(".failures li")).to_have_count(2000)
        page.locator(".failures summary").click()
        page.locator(".grid a").last.click()
        shows(page, "e7999", ".title")
        page.go_back()
        expect(page.locator(".grid a").last).to_be_in_viewport()
