"""Placement on simulated GPUs: an nvidia-smi that prints what each test gives it."""

import os
import signal
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridges.xpolicylab.deployment import ServiceRequirements
from bridges.xpolicylab.placement import DevicePlacement, place
from bridges.xpolicylab.services import Services
from rpent.episode.models import ModelSource
from rpent.errors import BadInput
from tests.support.processes import environment, has_ended, wait_until

NEEDS = ServiceRequirements(
    reserve_mb=1000, memory_mb={"large": 20_000, "middle": 9_000, "small": 6_000}
)
SERVICE = "tests.support.placed_service"


@pytest.fixture
def gpus(tmp_path, monkeypatch):
    def install(*free_mb, visible=None):
        rows = "".join(f"{index}, GPU-{index}abc, {mb}\n" for index, mb in enumerate(free_mb))
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\nprintf '{rows}'\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.defpath}")
        monkeypatch.setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        if visible is not None:
            monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)

    return install


@pytest.fixture
def start(tmp_path):
    started = []

    def start(module=SERVICE):
        sources = [ModelSource(name, module=module) for name in NEEDS.memory_mb]
        started.append(Services(sources, NEEDS, tmp_path))
        return started[0]

    yield start
    for services in started:
        services.models.close()


def about(services, name):
    return services.models.use(name, lambda rpc: rpc.call("about") | {"port": rpc.endpoint.port})


@pytest.mark.parametrize(
    ("free", "visible", "expected"),
    [
        ([24_000, 23_000, 500, 24_000], None, [0, 3, 1]),
        ([24_000, 24_000], None, [0, 1, 1]),
        ([40_000], None, [0, 0, 0]),
        ([80_000, 24_000, 80_000, 24_000], "1,GPU-3a", [1, 3, 3]),
        ([80_000], "", [None, None, None]),
    ],
)
def test_services_that_fit_are_resident_on_their_own_ports(gpus, start, free, visible, expected):
    gpus(*free, visible=visible)
    services = start()
    services.wait_loaded()
    found = [about(services, name) for name in NEEDS.memory_mb]
    assert [each["gpu"] for each in found] == expected
    assert len({each["port"] for each in found}) == 3
    assert not any(has_ended(each["pid"]) for each in found)


def test_services_that_do_not_fit_together_take_turns(gpus, start, tmp_path):
    gpus(28_000)
    services = start()
    services.wait_loaded()
    assert [path.name for path in tmp_path.glob("*.log")] == ["small_server.log"]
    small, large, middle = (about(services, name)["pid"] for name in ("small", "large", "middle"))
    assert has_ended(large) and not has_ended(middle)
    assert about(services, "large")["pid"] != large
    assert has_ended(middle) and not has_ended(small)


def test_too_little_memory_is_refused_before_anything_starts(gpus, start, tmp_path):
    gpus(16_000, 20_500)
    with pytest.raises(BadInput, match=r"large service needs 20000 MB.*19500 MB to spare"):
        start()
    assert not list(tmp_path.glob("*.log"))


def test_a_service_that_cannot_start_stops_the_agent(gpus, start):
    gpus(80_000)
    with pytest.raises(BadInput, match=r"cannot run without its services.*no_such"):
        start("tests.support.no_such").wait_loaded()


@given(st.lists(st.integers(1, 30), max_size=5), st.lists(st.integers(30, 60), min_size=1))
def test_no_gpu_is_ever_asked_for_more_than_it_has(sizes, free):
    needs = {f"s{index}": size for index, size in enumerate(sizes)}
    places = place(needs, dict(enumerate(free)))
    for gpu, room in enumerate(free):
        staying, turns = (
            [size for name, size in needs.items() if places[name] == DevicePlacement(gpu, resident)]
            for resident in (True, False)
        )
        assert sum(staying) + max(turns, default=0) <= room


def test_no_service_outlives_a_killed_policy_server(gpus, tmp_path):
    gpus(80_000)
    code = f"""
import pathlib, sys
from bridges.xpolicylab.services import ModelSource, ServiceRequirements, Services
source = ModelSource("a", module="{SERVICE}")
services = Services([source], ServiceRequirements(memory_mb={{"a": 1}}), pathlib.Path.cwd())
print(services.models.use("a", lambda rpc: rpc.call("about"))["pid"], flush=True)
sys.stdin.read()
"""
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    command = [sys.executable, "-c", code]
    with subprocess.Popen(command, cwd=tmp_path, env=environment(), **pipes) as server:
        service = int(server.stdout.readline())
        assert not has_ended(service)
        server.send_signal(signal.SIGKILL)
    wait_until(lambda: has_ended(service))
