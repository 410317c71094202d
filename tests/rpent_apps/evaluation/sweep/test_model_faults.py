"""An agent outlives a model service's failure, and a sweep must not hold that against it."""

import pytest

from rpent.episode.episode import Episode
from rpent.episode.gate import Gate
from rpent.episode.models import Models, ModelSource
from rpent.errors import RpentError
from rpent.records.run import Run
from rpent_apps.evaluation.sweep.grid import Job
from rpent_apps.evaluation.sweep.results import read_result
from rpent_apps.viewer.report.page import write_page
from tests.support import slider
from tests.support.reports import content_of


@pytest.mark.parametrize(("start", "said"), [("crash", "no device"), ("refuse", "no such task")])
def test_an_episode_that_a_model_let_down_is_a_fault(tmp_path, start, said):
    options = slider.SliderOptions(task_id=1, stage=str(tmp_path))
    broken = ModelSource("vla", module="tests.support.probe_service", flags=[f"--start={start}"])
    models = Models([broken], tmp_path)
    with Episode(slider.get_env_spec(), options, tmp_path / "run", models=models) as episode:
        with pytest.raises(RpentError, match=said):
            Gate(episode, slider.get_toolkit()).call("slide", {"steps": 1})
        episode.run.event("planner", ending="gave_up", error="The agent used its 3 turns.")
    models.close()

    run = Run(tmp_path / "run")
    result = read_result(Job("t1_s0", None, 1, 0, options), run)
    assert result.ending == "fault"
    assert result.error.startswith("The vla model failed.") and said in result.error
    assert run.last("model_fault") in content_of(write_page(run).parent)["events"]
