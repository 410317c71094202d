"""An episode's models: started on demand, attached, restarted and ended."""

import pytest

from robots.dual_franka.options import DualFrankaOptions
from robots.libero.options import LiberoOptions
from rpent.episode.models import Models, ModelSource
from rpent.errors import BadInput, ModelFault
from tests.support.scripted_policy import scripted_policy

SCRIPTED = ModelSource("vla", None, "tests.support.scripted_policy", ["--embodiment=libero"])


def pid(models):
    return models.use("vla", lambda rpc: rpc.call("test.about")["pid"])


def libero(**flags):
    return LiberoOptions(suite="libero_object", task=0, **flags)


def test_a_model_starts_when_first_used_and_again_only_if_it_has_died(tmp_path):
    models = Models([SCRIPTED], tmp_path)
    try:
        models.check_attached()
        assert "vla" in models and not list(tmp_path.iterdir())
        first = pid(models)
        models.use("vla", lambda rpc: rpc.call("test.write", ["raise", "die"]))
        with pytest.raises(ModelFault, match=r"out of memory.*vla_server\.log"):
            models.use("vla", lambda rpc: rpc.call("vla.predict", {}, {}))
        assert pid(models) == first
        with pytest.raises(ModelFault, match="vla service"):
            models.use("vla", lambda rpc: rpc.call("vla.predict", {}, {}))
        assert pid(models) != first
    finally:
        models.close()
    with pytest.raises(ModelFault, match="has been ended"):
        pid(models)


def test_an_attached_model_is_left_running(tmp_path):
    with scripted_policy(tmp_path / "log") as policy:
        models = Models([ModelSource("vla", policy.address)], tmp_path)
        assert pid(models) == policy.service.process.pid
        models.close()
        assert policy.seen() == []


def test_a_model_that_is_not_configured_names_its_flags(tmp_path):
    with pytest.raises(BadInput, match="--sam3-endpoint or --sam3-model-path"):
        Models([], tmp_path).use("sam3", print)


def test_an_endpoint_wins_over_a_flag_and_a_flag_over_a_variable(tmp_path, monkeypatch):
    monkeypatch.setenv("PI05_CHECKPOINT_PATH", "owner/name")
    assert libero().vla().flags == ["--model-path=owner/name", "--embodiment=libero"]
    local = libero(vla_model_path=str(tmp_path), vla_python="other", cuda_device=1).vla()
    assert local.flags == [f"--model-path={tmp_path}", "--embodiment=libero", "--cuda-device=1"]
    assert local.python == "other"
    attached = libero(vla_model_path="/nowhere", vla_endpoint="127.0.0.1:1").vla()
    assert (attached.endpoint, attached.module) == ("127.0.0.1:1", "")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"molmo_model_path": "/nowhere"}, "no checkpoint at /nowhere.*--molmo-model-path"),
        ({"sam3_model_path": "sam3"}, "no checkpoint at sam3"),
        ({"vla_endpoint": "localhost"}, "not an address"),
    ],
)
def test_a_model_that_cannot_be_had_is_refused_at_once(flags, message):
    with pytest.raises(BadInput, match=message):
        libero(**flags).models()


def test_the_dual_frankas_vla_needs_its_instruction(monkeypatch, caplog):
    for flags in ({"vla_endpoint": "127.0.0.1:1"}, {"vla_model_path": "owner/name"}):
        with pytest.raises(BadInput, match="--vla-instruction"):
            DualFrankaOptions(task_id=1, vla_instruction=" ", **flags).models()
    monkeypatch.setenv("PI05_CHECKPOINT_PATH", "owner/name")
    assert DualFrankaOptions(task_id=1).vla() is None
    assert "--vla-instruction is not, so this run has no VLA" in caplog.text
    monkeypatch.setenv("DUAL_FRANKA_REPO_ID", "desk")
    with pytest.raises(BadInput, match="--vla-instruction"):
        DualFrankaOptions(task_id=1).models()
    assert "--repo-id=desk" in DualFrankaOptions(task_id=1, vla_instruction="Tidy.").vla().flags
