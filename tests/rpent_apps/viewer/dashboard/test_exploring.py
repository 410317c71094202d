"""A whole exploration of the dual Franka's twin, overseen only from the page.

Everything that the agent and the operator write has markup in it.
"""

import json
import threading

from playwright.sync_api import expect

from rpent_apps.cli import main
from tests.support.agents import PLANNERS, RPENT
from tests.support.browser import (
    MARKUP,
    assert_only_text,
    click,
    link_from,
    look,
    opened,
    pictures,
    report_in,
    shows,
    stands,
)
from tests.support.memory import lesson, published
from tests.support.scripted_model import ScriptedReply, calls, text_in

TAG = "dual_franka_t0_s0"
UP = {"arm": "left", "delta_xyz": [0, 0, 0.02]}


def marked(field):
    return f"{field} {MARKUP}"


RESET = calls(
    "request_scene_reset",
    reason=marked("reason"),
    expected_scene_state=marked("expected"),
    wait_s=280,
)
ASK = calls("request_operator_verdict", question=marked("question"), wait_s=280)


def answer(page, request, note, label):
    shows(page, request, ".request")
    page.locator(".request input").fill(marked(note))
    assert_only_text(page)
    click(page, label)


def test_fail_hand_over_and_succeed_from_the_page(browser, user, script):
    memory, steered = user.project / "memory", threading.Event()
    draft = memory / "_internal" / "inbox" / TAG / "rim.md"

    def once_steered():
        steered.wait(280)
        return calls("move_delta", arm=marked("arm"), **{marked("key"): 1})

    model = script(
        RESET,
        ScriptedReply(marked("thought"), [("move_delta", UP)]),
        once_steered,
        ASK,
        calls("finish", status="<b class=planted>", summary=marked("summary")),
        RESET,
        calls("write_text_file", path=str(draft), content=lesson(marked("lesson"))),
        calls("move_delta", **UP),
        RESET,
        calls("move_delta", **UP),
        ASK,
    )
    flags = ["--robot", "dual_franka", *PLANNERS["openai"], "--memory-dir", memory]
    process = user.start_run(*flags, "--explore", "--dashboard")
    link = link_from(process.stderr)
    with opened(browser, link) as page:
        stands(page, "Waiting for you")
        assert "token" not in page.url
        shows(page, marked("expected"), ".request")
        assert len(pictures(page, ".request")) == 4
        expect(page.get_by_role("button", name="End: success")).to_be_disabled()
        look(page, "reset")
        answer(page, marked("reason"), "set", "The scene is set")

        shows(page, marked("thought"), ".feed")
        expect(page.locator(".strip button")).to_have_count(3)
        page.locator(".steer input").fill(marked("steering"))
        click(page, "Send")
        shows(page, "not delivered yet", ".feed")
        steered.set()
        shows(page, marked("question"), ".request")
        expect(page.locator(".speech small")).to_have_text("delivered")
        assert "steering <img" in text_in(model.requests[3])
        shows(page, marked("key"), ".feed")
        look(page, "verdict")
        answer(page, marked("question"), "fell", "Failure: it may retry")

        shows(page, "Session 2", ".desk")
        answer(page, marked("reason"), "again", "The scene is set")
        shows(page, "Session 2, attempt 1", ".desk")
        answer(page, marked("reason"), "once more", "The scene is set")
        answer(page, marked("question"), "good", "Success: end exploring")

        stands(page, "Dashboard closed")
        shows(page, "Solved", ".title")
        shows(page, marked("good"), ".feed")
        expect(page.locator(".cameras[data-kind=live]")).to_have_count(0)
        look(page, "closed")
        assert_only_text(page)
    user.wait(process, 0)

    assert "global/rim.md" in published(memory)
    overview = json.loads((user.out / "exploration.json").read_text())
    attempts = [each for session in overview["sessions"] for each in session["attempts"]]
    assert [(each["outcome"], each["operator_notes"]) for each in attempts] == [
        ("unsolved", marked("fell")),
        ("reset", None),
        ("solved", marked("good")),
    ]
    token = link.partition("=")[2]
    files = [path.read_bytes() for path in user.out.rglob("*") if path.is_file()]
    assert not any(token.encode() in data for data in files)
    assert token not in json.dumps(model.requests)
    look_back_at(browser, user)
    assert main(["report", str(user.out), "--no-video"]) == 0
    read_the_reports(browser, user.out)


def look_back_at(browser, user):
    process = user.start(*RPENT, "dashboard", user.out, "--dashboard-language", "zh-cn")
    with opened(browser, link_from(process.stdout)) as page:
        stands(page, "没有运行中的机器人")
        page.locator(".entries a").click()
        for field in ("fell", "summary", "reason", "good"):
            shows(page, marked(field), "main")
        shows(page, "rim.md", "main")
        assert_only_text(page)
        look(page, "exploration")
        page.get_by_role("link", name="第 1 次尝试").first.click()
        shows(page, f"请重置场景。{marked('reason')}", ".feed")
        page.locator(".strip button", has_text="move_delta").click()
        shows(page, "记录 · 第 2 步", ".cameras")
        shows(page, "[0, 0, 0.02]", ".detail")
        later = page.locator(".cameras img").first.get_attribute("src")
        look(page, "earlier")
        click(page, "上一步")
        shows(page, "记录 · 第 1 步", ".cameras")
        assert page.locator(".cameras img").first.get_attribute("src") != later
        page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
        assert_only_text(page)
    process.terminate()
    user.wait(process, 0)


def read_the_reports(browser, folder):
    first = folder / "sessions" / "session_001"
    wanted = {
        folder: ["summary", "fell", "reason", "good"],
        first: ["reason", "expected", "set", "thought", "steering", "question", "fell", "summary"],
    }
    for each, fields in wanted.items():
        with report_in(browser, each) as page:
            shows(page, marked("summary"), "main")
            look(page, f"report_{each.name}")
            text = page.locator("body").text_content()
            assert [field for field in fields if marked(field) not in text] == []
            assert_only_text(page)
    with report_in(browser, folder) as page:
        expect(page.locator(".trial img")).to_have_count(3)
        assert all(pictures(page, ".trial"))
        page.get_by_role("link", name="Attempt 2").click()
        shows(page, "Attempt 2 begins", ".feed")
        shows(page, "The agent's prompt", ".feed")
        page.get_by_role("link", name="All sessions").click()
        shows(page, "rim.md", "main")
