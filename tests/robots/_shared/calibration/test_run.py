"""`rpent calibration run` on twins, from rendered images of the board."""

import contextlib
import io
import math
import re
import signal
import time

import numpy as np
import pytest
import yaml

from robots._shared.calibration import sampling
from robots._shared.calibration.formats import read_calibrations
from robots._shared.calibration.mounts import mount, read_mounts
from robots._shared.calibration.poses import TRAVEL_M
from robots._shared.cell.robot_file import EXAMPLE
from robots._shared.cell.single_arm_file import SingleArmFile
from rpent.geometry.pose import Pose
from rpent.registry import load_robot
from rpent.robot import Setpoint
from rpent.rpc.access import SERVICE_TOKEN_VARIABLE
from rpent.rpc.remote_robot import RemoteRobot
from rpent.rpc.service import Service
from rpent_apps.cli import main
from tests.support.processes import rpent, started, wait_until


@contextlib.contextmanager
def board_twin(folder, *names):
    with Service("env", "tests.support.board_twin", names, folder / "env.log") as service:
        yield service.connect()


@pytest.fixture(scope="module")
def wrist_twin(tmp_path_factory):
    with board_twin(tmp_path_factory.mktemp("twin"), "franka", "wrist", "franka") as env:
        yield env


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sampling, "_SETTLE_S", 0)

    def command(env, *words, typed=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        if env:
            monkeypatch.setenv(SERVICE_TOKEN_VARIABLE, env._token)
            words += ("--env-endpoint", env.endpoint)
        return main(["calibration", "run", *map(str, words)]), "".join(capsys.readouterr())

    return command


@pytest.fixture
def real(tmp_path):
    """The flags that calibrate the wrist camera of a real cell, which has no other."""
    content = yaml.safe_load(SingleArmFile.example.read_text())
    del content["cameras"]["devices"]["external"], content["perception"]["calibration"]["external"]
    (tmp_path / "cell.yaml").write_text(yaml.dump(content))
    return "wrist", "--robot", "franka", "--robot-config", tmp_path / "cell.yaml"


def miss(placed, camera, hand):
    """In millimetres and degrees."""
    found = Pose.from_matrix(placed.cam2world({placed.arm: Pose.from_matrix(hand)}))
    distance, angle = found.apart_from(Pose.from_matrix(camera))
    return 1000 * distance, math.degrees(angle)


def test_an_enabled_arm_stays_near_its_start_and_a_run_reads_the_result(run, wrist_twin, real):
    camera, hand = wrist_twin.call("test.begin", 0, False)
    status, said = run(wrist_twin, *real, typed="enable\n")
    assert status == 0 and re.search(r"error +0\.\d\d mm", said), said
    millimetres, degrees = miss(read_mounts(real[-1], None, SingleArmFile)["wrist"], camera, hand)
    assert millimetres < 3 and degrees < 0.5
    away = np.linalg.norm(wrist_twin.call("test.path") - hand[:3, 3], axis=1)
    assert 0.05 < away.max() <= TRAVEL_M and away[-1] < 0.006
    assert not RemoteRobot(wrist_twin).safety().motion_enabled

    wrist_twin.call("test.begin", 1, False)
    status, said = run(wrist_twin, *real, typed="enable\n")
    assert status == 2 and "wrist.yaml exists" in said and not wrist_twin.call("test.path")


@pytest.mark.parametrize("typed", ["", "\n", "no\n"])
def test_nothing_moves_until_the_operator_enables_it(run, wrist_twin, real, tmp_path, typed):
    wrist_twin.call("test.begin", 0, False)
    RemoteRobot(wrist_twin).enable()
    status, said = run(wrist_twin, *real, typed=typed)
    assert status == 2 and "Motion was not enabled" in said
    assert not wrist_twin.call("test.path") and not (tmp_path / "wrist.yaml").exists()


def test_a_contact_ends_it_at_once(run, wrist_twin, real, tmp_path):
    wrist_twin.call("test.begin", 0, False, 9)
    status, said = run(wrist_twin, *real, typed="enable\n")
    assert status == 2 and "met something with 60 N" in said
    assert len(wrist_twin.call("test.path")) == 9 and not (tmp_path / "wrist.yaml").exists()


def test_a_latched_stop_is_not_cleared(run, wrist_twin, real):
    wrist_twin.call("test.begin", 0, False)
    RemoteRobot(wrist_twin).latch("The door is open.")
    status, said = run(wrist_twin, *real, typed="enable\n")
    assert status == 2 and "The door is open" in said and not wrist_twin.call("test.path")


def test_a_twin_is_not_taken_for_the_real_cell(run, wrist_twin, real):
    wrist_twin.call("test.begin", 0)
    status, said = run(wrist_twin, *real)
    assert status == 2 and "is the twin" in said


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("d445", "Did you mean 'd455'"),
        ("d455", "Give --arm.*left or right"),
        ("left_wrist --arm right", "is on the left arm"),
        (f"left_wrist --robot-config {EXAMPLE}", "lumos, which reports no intrinsics"),
        (f"wrist --robot franka --robot-config {EXAMPLE}", "for --robot dual_franka"),
        ("wrist --robot franka --out pose.launch", r"\.yaml or \.json"),
        ("wrist --robot franka --square-mm 0.035", "square-mm"),
        ("wrist --robot libero", "Give franka or dual_franka"),
    ],
)
def test_bad_input_is_refused_before_any_device_is_opened(run, words, message):
    status, said = run(None, *words.split())
    assert status == 2 and re.search(message, said) and "The board is in" not in said


@pytest.mark.slow
@pytest.mark.parametrize(
    ("robot", "camera", "arm"),
    [
        ("franka", "external", "franka"),
        ("franka", "wrist", "franka"),
        ("dual_franka", "d455", "left"),
        ("dual_franka", "base", "right"),
        ("dual_franka", "left_wrist", "left"),
    ],
)
def test_a_knocked_camera_is_recovered(run, capsys, tmp_path, robot, camera, arm):
    file, misses = load_robot(robot).get_env_spec().options.backends.read(None), []
    with board_twin(tmp_path, robot, camera, arm) as env:
        for seed in range(3):
            truth, out = env.call("test.begin", seed), tmp_path / f"{seed}.json"
            status, said = run(env, camera, "--robot", robot, "--arm", arm, "--out", out)
            assert status == 0, said
            misses.append(miss(mount(file, camera, *read_calibrations(out)), *truth))
    millimetres, degrees = np.max(misses, axis=0)
    with capsys.disabled():
        print(f"\n{robot} {camera}: at most {millimetres:.2f} mm and {degrees:.3f} degrees")
    assert millimetres < 3 and degrees < 0.5


@pytest.mark.slow
def test_a_board_that_was_printed_to_another_size_is_measured(run, wrist_twin, tmp_path):
    wrist_twin.call("test.begin", 0)
    status, said = run(wrist_twin, "wrist", "--robot", "franka", "--square-mm", 36.5)
    assert status == 1 and re.search(r"a square is (34\.9|35\.[01]) mm, not 36\.5", said), said
    assert not list(tmp_path.glob("*.yaml"))


@pytest.mark.slow
def test_a_board_on_the_other_hand_or_out_of_view_is_noticed(run, tmp_path):
    with board_twin(tmp_path, "dual_franka", "d455", "left") as env:
        status, said = run(env, "d455", "--arm", "right")
        assert status == 2 and "does not follow the hand's" in said and "pose  7" not in said
        status, said = run(env, "right_wrist")
        assert status == 2 and re.search(r"does not see the board.*\.png", said)


@pytest.mark.slow
def test_ctrl_c_halts_the_arm_and_saves_nothing(wrist_twin, tmp_path):
    wrist_twin.call("test.begin", 0)
    words = ["calibration", "run", "wrist", "--robot", "franka", "--out", tmp_path / "w.yaml"]
    words += ["--env-endpoint", wrist_twin.endpoint]
    with started(*words, **{SERVICE_TOKEN_VARIABLE: wrist_twin._token}) as command:
        wait_until(lambda: len(wrist_twin.call("test.path")) > 20)
        command.send_signal(signal.SIGINT)
        assert command.wait() == 1 and "Interrupted" in command.stderr.read()
    steps = len(wrist_twin.call("test.path"))
    time.sleep(0.5)
    assert len(wrist_twin.call("test.path")) == steps and not (tmp_path / "w.yaml").exists()


@pytest.mark.slow
def test_the_single_twins_own_calibration_passes_the_check(tmp_path):
    out = tmp_path / "a.yaml"
    made = rpent("calibration", "run", "external", "--robot", "franka", "--out", out)
    assert made.returncode == 0 and re.search(r"truth +0\.\d\d mm", made.stdout), made.stderr
    with Service("env", "robots.franka.env_server", ["--task-id=1"], tmp_path / "log") as service:
        robot = RemoteRobot(service.connect())
        # At rest, the hand is above this camera's view.
        start = robot.state().arms["franka"].pose
        for step in range(1, 40):
            robot.tick({"franka": Setpoint(start.moved([0.003 * step, 0, -0.005 * step]))})
        robot.halt()
        flags = ["--robot", "franka", "--env-endpoint", robot.rpc.endpoint]
        checked = rpent(
            "calibration", "check", out, *flags, **{SERVICE_TOKEN_VARIABLE: robot.rpc._token}
        )
    assert checked.returncode == 0 and re.search(r"external +franka +0\.\d mm", checked.stdout)
