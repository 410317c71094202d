"""The dashboard over the real things: LIBERO, an agent's own client, and the Franka's drivers."""

import threading

import numpy as np
import pytest
from playwright.sync_api import expect

from rpent.records.run import Run
from tests.support.agents import PLANNERS
from tests.support.browser import (
    click,
    link_from,
    look,
    opened,
    pictures,
    shows,
    stands,
)
from tests.support.libero import DEMO, SAUCE
from tests.support.processes import rpent
from tests.support.scripted_model import ScriptedReply, calls, text_in
from tests.support.served_cell import served

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("listed_with_the_dashboard")]
LIBERO = ["--robot", "libero"]


def test_a_flash_sweeps_failures_get_their_pictures_video_and_reason(browser, dashboard):
    folder = dashboard.folder / "short"
    grid = ["--suites", DEMO.suite, "--tasks", DEMO.task, "--seeds", "10,11"]
    flags = ["--planner", "flash", "--max-episode-steps", 30, "--output-dir", folder]
    assert rpent("eval", *LIBERO, *grid, *flags).returncode == 0
    first, second = sorted((folder / "episodes").iterdir())
    with opened(browser, dashboard.link) as page:
        page.locator(".entries a", has_text="short").click()
        shows(page, "The object was never grasped", ".failures")
        page.locator(".failures a").first.click()
        shows(page, "was never grasped", ".diagnosis")
        expect(page.locator(".cameras .empty")).to_have_count(2)
        look(page, "unrendered")
        click(page, "Render them")
        shows(page, "Rendering control step", ".offer")
        expect(page.locator("video")).to_have_js_property("readyState", 4)
        for number, step in enumerate(page.locator(".strip button").all()):
            step.click()
            shows(page, f"step {number}", ".cameras")
            expect(page.locator(".cameras .empty")).to_have_count(0)
            assert pictures(page, ".cameras") == [512, 512]
        look(page, "rendered")
    done = rpent("report", folder, "--render", "failed")
    assert f"[1/1] {second.name}: rendered" in done.stdout + done.stderr
    for run in map(Run, (first, second)):
        assert all(len(run.images(step["step"])) == 2 for step in run.steps)
        assert (run.folder / "episode.mp4").stat().st_size > 0


def test_the_real_view_scene_and_a_blocked_motion_are_drawn(browser, dashboard, tmp_path):
    task = ["--suite", DEMO.suite, "--task", DEMO.task, "--seed", DEMO.seed]
    with served(tmp_path, *LIBERO, *task) as robot:
        things = robot.call("view_scene")["things"]
        sauce = min(things, key=lambda t: np.hypot(*np.subtract(t["point"] or [0, 0], SAUCE)))
        x, y, z = sauce["world_xyz"]
        result = robot.call("reach", xyz=[x, y, z - 0.06])["log"]["result"]
        with opened(browser, dashboard.link) as page:
            assert "blocked_by" in result
            shows(page, "Blocked", ".detail .effects")
            page.locator(".strip button").first.click()
            entries = [each for thing in things for each in (thing, *thing.get("parts", ()))]
            marks = [str(each["id"]) for each in entries if each["point"]]
            expect(page.locator(".mark")).to_have_text(marks)
            expect(page.locator(".things tr")).to_have_count(len(things) + 1)
            look(page, "real_scene")


def test_steering_claude_code_in_a_long_transcript(browser, user, script):
    steered, turns = threading.Event(), 40

    def once_steered():
        steered.wait(280)
        return calls("view_env_state")

    thoughts = [
        ScriptedReply(f"Thought {n}. " + "The desk is as it was. " * 20, [("stop", {})])
        for n in range(turns)
    ]
    model = script(*thoughts, once_steered, calls("request_operator_verdict", wait_s=280))
    flags = ["--robot", "dual_franka", *PLANNERS["claude_code"], "--max-turns", 100]
    process = user.start_run(*flags, "--dashboard")
    with opened(browser, link_from(process.stderr)) as page:
        # What the run prints would otherwise fill its pipes.
        for pipe in (process.stdout, process.stderr):
            threading.Thread(target=pipe.read, daemon=True).start()
        expect(page.locator(".speech", has_text=f"Thought {turns - 1}.")).to_be_in_viewport()
        early = page.locator(".speech", has_text="Thought 3.")
        early.scroll_into_view_if_needed()
        page.locator(".steer input").fill("Use the left arm.")
        click(page, "Send")
        expect(page.locator(".speech small")).to_have_text("not delivered yet")
        steered.set()
        stands(page, "Waiting for you")
        expect(page.locator(".speech small")).to_have_text("delivered")
        expect(early).to_be_in_viewport()
        assert "Use the left arm." in text_in(model.requests[-1])
        expect(page.locator(".call")).to_have_count(turns + 2)
        look(page, "long_transcript")
        process.terminate()
        stands(page, "Dashboard closed")
