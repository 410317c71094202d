"""The page and the video of runs whose records are written by hand."""

import pytest

from rpent.records.run import Run
from rpent.records.writer import RunWriter
from rpent_apps.viewer.report.page import write_page
from rpent_apps.viewer.report.video import make_video
from tests.support import slider

SLIDE = {"action": "slide"}


def begun(folder, **task):
    writer = RunWriter(folder, "tag", {"robot": "slider", "task": task, "options": {"task_id": 1}})
    record(writer, 0, None)
    writer.event("ready", cameras=[])
    return writer


def record(writer, step, command):
    fields = {"result": {"reached": True}, "state": {}, "terminated": False, "actions": 0}
    writer.step({"step": step, "command": command, **fields})


@pytest.mark.parametrize(
    ("task", "said", "unsaid"),
    [({"evaluated": True}, "Outcome unknown", "Not solved"), ({}, "Not solved", "unknown")],
)
def test_only_a_known_outcome_is_called_not_solved(tmp_path, task, said, unsaid):
    begun(tmp_path, **task).event("outcome", success=False)
    page = write_page(Run(tmp_path)).read_text()
    assert said in page and unsaid not in page


def test_a_refused_motion_is_shown_before_the_one_that_took_its_number(tmp_path):
    writer = begun(tmp_path)
    writer.event("intent", step=1, command=SLIDE)
    writer.event("refusal", tool="slide", error="Too far.")
    writer.event("intent", step=1, command=SLIDE)
    record(writer, 1, SLIDE)
    # A last motion that a fault ended before it began leaves no refusal.
    writer.event("intent", step=2, command=SLIDE)
    writer.event("message", role="assistant", type="text", text="I give up.")
    before, after = write_page(Run(tmp_path)).read_text().split('id="step-1"')
    assert "Too far." in before
    assert "I give up." in after


def test_a_robot_with_no_camera_has_no_video(tmp_path):
    begun(tmp_path)
    assert make_video(Run(tmp_path), slider.get_env_spec(), print) is None
