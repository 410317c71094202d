"""The Robotiq driver, through pymodbus and pyserial, on an emulated serial port."""

import contextlib

import pytest

from robots._shared.drivers.gripper import GripperMonitor
from robots._shared.drivers.robotiq import Robotiq
from rpent.errors import Fault
from tests.support.processes import wait_until
from tests.support.robotiq import RobotiqEmulator


@pytest.fixture
def device():
    with RobotiqEmulator() as emulator:
        yield emulator


def fingers_of(device, clock=lambda: 0.0):
    return contextlib.closing(
        GripperMonitor("right", Robotiq(device.port, 0.085, force=0.25), clock)
    )


def go(fingers, opening):
    fingers.command(opening)
    wait_until(lambda: not fingers.busy)
    return fingers.opening


def test_gaps_are_in_metres_and_connecting_writes_nothing(device):
    with fingers_of(device) as fingers:
        assert fingers.opening == 0.085 and not device.writes
        assert go(fingers, 0.04) == pytest.approx(0.04, abs=0.0005)
        assert go(fingers, 0.0) < 0.001
        assert device.writes[-1][:-2].hex(" ") == "09 10 03 e8 00 03 06 09 00 00 ff 80 40"
        assert go(fingers, 0.085) == 0.085
        device.obstacle = 150
        assert go(fingers, 0.0) == pytest.approx(0.03, abs=0.0005)
        assert fingers.fault is None


def test_activation_moves_the_fingers_so_it_waits_to_be_asked_for(device):
    device.activated = False
    with fingers_of(device) as fingers:
        fingers.command(0.0)
        fingers.recover()
        assert "right gripper is not activated" in fingers.fault and not device.writes
        assert "home-grippers" in fingers.fault
        fingers.home()
        assert fingers.fault is None
    assert [request.hex(" ") for request in device.writes] == [
        "09 10 03 e8 00 03 06 00 00 00 00 00 00 73 30",
        "09 10 03 e8 00 03 06 01 00 00 00 00 00 72 e1",
    ]


@pytest.mark.parametrize(
    ("switch", "value", "message"),
    [
        ("jammed", True, "is stuck at a gap of 0.085 m"),
        ("silent", True, "does not answer on /dev/pts/"),
        ("fault", 0x0E, "too much current (fault 0x0e)"),
    ],
)
def test_a_fault_latches_until_it_is_recovered_from(device, switch, value, message):
    with fingers_of(device) as fingers:
        setattr(device, switch, value)
        go(fingers, 0.0)
        assert message in wait_until(lambda: fingers.fault)
        setattr(device, switch, 0)
        writes = len(device.writes)
        go(fingers, 0.02)
        assert fingers.fault and len(device.writes) == writes
        fingers.recover()
        assert go(fingers, 0.02) == pytest.approx(0.02, abs=0.0005) and fingers.fault is None


def test_a_command_that_never_ends_is_stuck(device):
    seconds = iter(range(0, 10_000, 3))
    with fingers_of(device, clock=lambda: next(seconds)) as fingers:
        go(fingers, 0.0)
        assert "is stuck" in fingers.fault and "from 0.085 to 0.000" in fingers.fault


def test_the_silence_before_the_first_request_is_no_fault(device):
    device.fault = 0x09
    with fingers_of(device) as fingers:
        assert fingers.fault is None


def test_a_missing_port_is_named(tmp_path):
    with pytest.raises(Fault, match=r"has no port .*ttyUSB9\. Attached"):
        Robotiq(str(tmp_path / "ttyUSB9"), 0.085, 0.25)
