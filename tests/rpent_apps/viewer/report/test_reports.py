"""The static reports in a browser, opened as files. The dashboard draws with the same code."""

import io
import re
from types import SimpleNamespace

import pytest
from PIL import Image
from playwright.sync_api import expect

from robots._shared.diagnosis.causes import Goal, diagnosis
from robots.libero.clean import Verdict
from rpent.files.jsonfiles import write_json
from rpent.records import DIAGNOSIS
from rpent.records.run import Run
from rpent_apps.cli import main
from rpent_apps.evaluation.diagnosis import CAUSES
from rpent_apps.viewer.report.page import write_page
from rpent_apps.viewer.report.video import make_video
from tests.support import slider
from tests.support.browser import (
    MARKUP,
    NARROW,
    assert_only_text,
    click,
    look,
    opened,
    pictures,
    report_in,
    shows,
)
from tests.support.stored_run import COLUMNS, add_motion, add_step, begun, stored_run
from tests.support.stored_sweep import stored_sweep

SLIDE = {"action": "slide", "steps": 1}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = stored_run(tmp_path_factory.mktemp("a run #1")).folder
    return write_page(Run(folder)).parent


def report_of(browser, writer):
    return report_in(browser, write_page(Run(writer.folder)).parent)


def colour_under(page, mark):
    """What the screen shows at the mark's centre, once the marks are taken away."""
    box = mark.bounding_box()
    centre = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
    mark.evaluate("mark => mark.style.visibility = 'hidden'")
    shot = page.screenshot(clip=centre | {"width": 1, "height": 1})
    mark.evaluate("mark => mark.style.visibility = ''")
    return [value > 127 for value in Image.open(io.BytesIO(shot)).convert("RGB").getpixel((0, 0))]


def test_the_marks_of_view_scene_lie_on_their_things(browser, run):
    with report_in(browser, run, "#step-0") as page:
        marks = page.locator("figure", has_text="front").locator(".mark")
        expect(marks).to_have_text(["3", "4", "7"])
        assert page.locator(".mark").count() == 3
        assert pictures(page, ".cameras") == [COLUMNS] * 2
        for text in ("on the table", "in thing 3", "drawer 7", "red / white", MARKUP):
            shows(page, text, ".things")
        look(page, "marks")
        for _ in ("beside the other image", "enlarged, with bars at its sides"):
            assert colour_under(page, marks.first) == [True, False, False]
            assert colour_under(page, marks.last) == [False, False, True]
            page.locator("figure button").first.click()
        assert_only_text(page)
        click(page, "Next step")
        expect(page.locator(".mark")).to_have_count(0)


def test_a_motion_says_what_blocked_it_and_what_it_disturbed(browser, run):
    with report_in(browser, run, "#step-1") as page:
        expect(page.locator(".feed .effects li")).to_have_text(
            [
                "Blocked: link 6 against thing 3 [0.1, 0.2, 0.3]",
                "Blocked by joint 7",
                "Not known if anything else moved",
                "Not seen where it came to rest",
                "Blocked: load against something [0, 0, 0.1]",
                "It does not rest where it was sent",
                "Disturbed: thing 3, by 4.0 cm [0.1, 0, 0]",
                "Disturbed: thing 4, by an unknown distance",
                "Blocked: No way to hold it is within the arm's reach.",
                "Disturbed: thing 3, by 1.0 cm · tipped over",
                "Seen to rest where it was sent",
            ]
        )
        shows(page, "link 6 against thing 3", ".detail")
        page.locator(".feed").evaluate("feed => feed.scrollTo(0, 0)")
        look(page, "blocked")
        click(page, "中文")
        shows(page, "连杆 6", ".detail")


def test_on_a_phone_the_images_stay_in_view_while_stepping(browser, run):
    with report_in(browser, run, viewport=NARROW) as page:
        page.get_by_role("button", name="Step 38", exact=True).click()
        shows(page, "step 38", ".cameras")
        for control in (page.locator(".feed"), page.get_by_role("button", name="Previous step")):
            control.evaluate("node => node.scrollIntoView({block: 'end'})")
            expect(control).to_be_in_viewport()
            for image in page.locator(".cameras img").all():
                expect(image).to_be_in_viewport(ratio=0.99)
        assert page.evaluate("document.querySelector('main').scrollWidth <= innerWidth")


@pytest.mark.parametrize(
    ("task", "said"), [({"evaluated": True}, "Outcome unknown"), ({}, "Not solved")]
)
def test_only_a_known_outcome_is_called_not_solved(browser, tmp_path, task, said):
    (writer := begun(tmp_path, task=task)).event("outcome", success=False)
    with report_of(browser, writer) as page:
        expect(page.locator(".title .chip")).to_have_text(said)


def test_each_of_an_outside_agents_like_calls_has_its_own_result(browser, tmp_path):
    writer = begun(tmp_path)

    def refuse(error, **arguments):
        writer.event("refusal", tool="slide", arguments={"steps": 1, **arguments}, error=error)

    add_motion(writer, 1)
    refuse("The robot is stopped.")
    writer.event("intent", step=2, command=SLIDE)
    refuse("Too far.", arm=None)
    writer.event("intent", step=2, command=SLIDE)
    refuse("Another motion is running. Wait for its result, or call stop.")
    add_step(writer, 2, SLIDE, reached=False, stop_reason="refused", error="Too hard.")
    refuse("Too hard. The motion stopped after 2 control steps, recorded as step 2.")
    writer.event("model_fault", model="vla", error="It is down.")
    writer.event("intent", step=3, command=SLIDE | {"steps": 9})
    with report_of(browser, writer) as page:
        chips = ["reached", "error", "error", "refused", "error", "no result"]
        expect(page.locator(".call .chip")).to_have_text(chips)
        errors = ["The robot is stopped.", "Too far.", "Too hard.", "Another motion"]
        expect(page.locator(".call .error")).to_contain_text(errors)
        shows(page, "The vla model failed.", ".feed")
        shows(page, "The record ends during this motion: {action: slide, steps: 9}", ".title")


def test_a_planners_call_that_is_refused_first_does_not_take_the_others_place(browser, tmp_path):
    writer, error = begun(tmp_path, planner="api"), "Another motion is running."
    for steps in (1, 2):
        writer.event("message", type="tool_call", tool="slide", arguments={"steps": steps})
    writer.event("refusal", tool="slide", arguments={"steps": 2}, error=error)
    reached = {"step": 1, "log": {"result": {"reached": True, "stop_reason": "reached"}}}
    for result in ({"error": error}, reached):
        writer.event("message", type="tool_result", tool="slide", result=result)
    with report_of(browser, writer) as page:
        expect(page.locator(".call .chip")).to_have_text(["reached", "error"])


def test_a_sweeps_failures_are_read_by_keyboard_and_its_episodes_lead_back(browser, tmp_path):
    stored_sweep(tmp_path / "goal", model="</script><b class=planted>")
    with report_in(browser, tmp_path / "goal") as page:
        shows(page, "Only 4 of the 6 episodes are scored", "main")
        expect(page.locator(".grid .square")).to_have_text(["✓", "✗", "✓", "!", "∅", ""])
        expect(page).to_have_title("goal · </script><b class=planted> · short")
        shows(page, f"It claimed stuck: {MARKUP}", ".failures")
        assert_only_text(page)
        look(page, "report_sweep")
        page.locator(".failures summary").first.focus()
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        shows(page, f"claim {MARKUP}", ".feed")
        expect(page).to_have_title(f"e1 · Slide. {MARKUP}")
        assert_only_text(page)
        page.get_by_role("link", name="The whole sweep").click()
        click(page, "中文")
        shows(page, "规划器结束时任务尚未完成", ".failures")


def diagnosed(*happened, held=(), **goal):
    """What the product says of a bowl to which these things happened."""
    events = [
        {"event": event.lstrip("-"), "thing": "mug_2" if "-" in event else "bowl_1"}
        | {"control_step": 9 + step, "step": step, "tool": "slide", "fall_m": 0.02 * (step > 1)}
        for step, event in enumerate(happened, 1)
    ]
    goals = [Goal("g1", "bowl_1", False, 0.031, **goal), Goal("g2", "pot_3", False)]
    return diagnosis(goals, SimpleNamespace(events=events, held=held), None)


def test_every_cause_of_failure_is_listed_and_has_its_reason_in_chinese(browser, tmp_path):
    found = [
        diagnosed(),
        diagnosed(met_at=4),
        diagnosed(is_part=True, unit="rad"),
        diagnosed("moved", is_part=True),
        diagnosed("knocked_over"),
        diagnosed("-grasped"),
        diagnosed("grasped", held=["bowl_1"]),
        diagnosed("grasped", "dropped"),
        diagnosed("grasped", "released"),
    ]
    stopped = "Flash stopped at step 2 of 4 (pick, bowl): the hand holds nothing (empty grasp)."
    endings = [
        {"ending": "gave_up", "reason": stopped, "clean": False}
        | {key: each[key] for key in ("cause", "why")}
        for each in found
    ]
    moved = [{"thing": "mug_2", "moved_m": 0.03, "tipped": tipped} for tipped in (True, False)]
    for cause, unmet in (("goal_not_kept", ["g1"]), ("disturbed", [])):
        why = " ".join(Verdict(unmet, moved).reasons)
        endings.append({"ending": "solved", "clean": False, "cause": cause, "why": why})
    axes = {"suites": ["short"], "tasks": [1, 2], "seeds": range(6)}
    stored_sweep(tmp_path, [*endings, {"ending": "solved", "clean": True}], axes=axes)
    with report_in(browser, tmp_path) as page:
        causes = page.locator(".failures summary b")
        expect(causes).to_have_text([CAUSES[each["cause"]] for each in endings])
        assert len({each["cause"] for each in endings}) == 11
        expect(page.locator(".grid .square")).to_have_text([*"✗" * 9, "~", "~", "✓"])
        shows(page, "Clean · 1 / 12", ".figures")
        for cause in causes.all():
            cause.click()
        shows(page, "bowl_1 was never grasped. `g1` is unmet by 3.1 cm", ".failures")
        look(page, "causes")
        click(page, "中文")
        shows(page, "始终没有抓起 bowl_1。`g1` 未达成，相差 3.1 厘米", ".failures")  # noqa: RUF001
        english = re.findall(r"\b[a-z]{2,}\b", page.locator(".failures").inner_text())
        assert set(english) == {"pick", "bowl"}


def test_a_run_says_why_it_failed_and_leads_to_each_step_that_mattered(browser, tmp_path):
    writer = stored_run(tmp_path, motions=3)
    write_json(tmp_path / DIAGNOSIS, diagnosed("grasped", "dropped"))
    with report_of(browser, writer) as page:
        shows(page, CAUSES["dropped"], ".diagnosis")
        shows(page, "bowl_1 was dropped · it fell 2.0 cm", ".diagnosis")
        click(page, "Step 1 · slide")
        shows(page, "Recorded · step 1", ".cameras")
        look(page, "diagnosis")


def test_a_comparison_plots_each_task_and_leads_to_both_runs(browser, tmp_path):
    a = stored_sweep(tmp_path / "model #A/goal", ["unsolved"] * 3 + ["solved"] * 3, max_turns=5)
    endings = ["solved"] * 3 + ["unsolved", "solved", "fault"]
    b = stored_sweep(tmp_path / "modelB/goal", endings, max_turns=9, model=MARKUP)
    assert main(["compare", str(a), str(b), "--output-dir", str(tmp_path / "out")]) == 0
    with opened(browser, (tmp_path / "out/comparison.html").as_uri()) as page:
        expect(page).to_have_title("model #A/goal against modelB/goal")
        expect(page.locator(".figures b")).to_have_text(["40.0%", "80.0%", "+40.0"])
        shows(page, "Left out: 1 not scored", "main")
        shows(page, "For these very tasks: p = 0.63", ".tests")
        expect(page.locator(".settings tr", has_text="--max-turns")).to_have_text("--max-turns59")
        for task, shares in ((2, [0, 1]), (3, [1, 0.5])):
            track = page.locator(".track").nth(task)
            axis, dots = (
                track.bounding_box(),
                [d.bounding_box() for d in track.locator(".dot").all()],
            )
            drawn = [(dot["x"] + dot["width"] / 2 - axis["x"]) / axis["width"] for dot in dots]
            assert drawn == pytest.approx(shares, abs=0.01)
        assert_only_text(page)
        look(page, "comparison")
        for side, chip in (("A", "Solved"), ("B", "Not solved")):
            pair = page.locator(".failures li", has_text="e3")
            pair.get_by_role("link", name=side, exact=True).click()
            expect(page.locator(".title .chip")).to_have_text(chip)
            page.go_back()


def test_a_robot_with_no_camera_has_no_video(tmp_path):
    begun(tmp_path)
    assert make_video(Run(tmp_path), slider.get_env_spec(), print) is None
