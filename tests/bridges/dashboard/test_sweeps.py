"""A sweep on the page and in its report, with markup wherever an agent's words can get."""

from playwright.sync_api import expect

from bridges.report.sweep import write_report
from bridges.sweep.folder import claimed
from bridges.sweep.results import Result
from bridges.sweep.settings import Settings
from rpent.records.writer import RunWriter
from tests.support.browser import MARKUP, assert_only_text, link_from, look, opened, shows
from tests.support.processes import started


def a_sweep(folder):
    axes = {"suites": ["short"], "tasks": [1, 2], "seeds": [10, 11, 12]}
    settings = Settings(robot="slider", **axes, options={}, planner={"planner": "api"}, files={})
    endings = ["solved", "unsolved", "solved", "fault", "no_plan"]
    with claimed(folder, settings) as (sweep, _):
        for index, ending in enumerate(endings):
            place = {"suite": "short", "task": 1 + index // 3, "seed": 10 + index % 3}
            header = {"robot": "slider", "task": place, "options": {}, "planner": "api"}
            run = RunWriter(sweep.run_folder(f"e{index}"), f"e{index}", header)
            run.event("ready", task_language=f"Slide. {MARKUP}", cameras=[])
            run.event("claim", status=MARKUP, summary=f"claim {MARKUP}")
            run.event("outcome", success=ending == "solved")
            why = {"unsolved": {"reason": MARKUP}, "fault": {"error": MARKUP}}.get(ending, {})
            success = ending == "solved"
            sweep.add(Result(episode=f"e{index}", **place, ending=ending, success=success, **why))
        write_report(sweep)


def test_from_the_list_to_a_sweep_to_an_episode_and_back(browser, tmp_path):
    a_sweep(tmp_path / "sweep")
    with (
        started("dashboard", tmp_path) as process,
        opened(browser, link_from(process.stdout)) as page,
    ):
        page.get_by_role("link", name="Earlier runs").click()
        page.locator(".entries a", has_text="2 / 4 · 50.0%").click()
        shows(page, "95% interval 15.0% to 85.0%", ".figures")
        expect(page.locator(".grid .square")).to_have_text(["✓", "✗", "✓", "!", "∅", ""])
        assert_only_text(page)
        page.get_by_role("link", name="✗").click()
        shows(page, f"claim {MARKUP}", ".feed")
        shows(page, "Not solved", ".title")
        assert_only_text(page)
        page.get_by_role("link", name="The whole sweep").click()
        shows(page, "4 of 6 episodes scored")
        look(page, "sweep")
    with browser.new_page() as page:
        page.goto((tmp_path / "sweep" / "report.html").as_uri())
        assert page.locator("body").text_content().count(MARKUP) == 4
        assert_only_text(page)
