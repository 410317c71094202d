"""The whole arm's shape and its sense of touch, with the FR3's MuJoCo model as the truth."""

import mujoco
import numpy as np
import pytest

from robots._shared.arms import fr3
from robots._shared.arms.kinematics import Kinematics
from robots._shared.arms.link_contact import link_contact
from robots._shared.cell.robot_file import RobotFile
from robots._shared.drivers.rig import Reading
from robots._shared.safety.clearance import ClearanceCheck
from robots._shared.safety.limits import Fixtures, Limits
from rpent.errors import Refused
from rpent.geometry.camera import Frame
from rpent.geometry.hull import box_corners

FILE = RobotFile.read(None)
REST = FILE.rest()["right"]


def torques_of(body, force, noise_seed):
    """The joints' external torques for a force on the middle of a body of the resting arm."""
    model = fr3.FR3.build({"right": FILE.bases()["right"]}).compile()
    data, torques = mujoco.MjData(model), np.zeros(model.nv)
    data.qpos[:7] = REST
    mujoco.mj_forward(model, data)
    link = data.body(f"right/{body}")
    mujoco.mj_applyFT(model, data, np.array(force), np.zeros(3), link.xipos, link.id, torques)
    return torques[:7] + np.random.default_rng(noise_seed).normal(0, 0.3, 7)


@pytest.fixture(scope="module")
def body():
    return Kinematics(FILE.bases(), FILE.rest()).arm_body("right")


@pytest.mark.parametrize(
    ("link", "force"), [(3, [40.0, 0, 0]), (4, [0, 0, -60.0]), (5, [0, 0, 40.0])]
)
def test_a_push_on_a_link_is_told_from_the_joint_torques(body, link, force):
    size, name = link_contact(body, REST, torques_of(f"fr3_link{link}", force, link))
    assert abs(int(name.removeprefix("link")) - link) <= 1
    assert 0.5 < size / np.linalg.norm(force) < 1.5


@pytest.mark.parametrize("force", [[0.0, 0, 0], [0.0, 0, 40], [25.0, -25, 0]])
def test_noise_and_a_push_on_the_hand_are_not_taken_for_a_link(body, force):
    assert link_contact(body, REST, torques_of("hand", force, 0)) is None


def fitted(stroke):
    """Kinematics with fingertips 17 cm from the flange, and that hand's pose."""
    kinematics = Kinematics(FILE.bases(), FILE.rest())
    tips = kinematics.pose("right", REST)
    tips = tips.moved(0.067 * tips.rotation[:, 2])
    reading = Reading(tips, REST, np.zeros(7), 0.085, np.zeros(3))
    kinematics.fit_hand("right", reading, stroke)
    return kinematics, reading


def test_a_robotiq_has_its_own_shape_for_the_guard_and_in_depth_images():
    for stroke in (None, 0.085):
        kinematics, reading = fitted(stroke)
        # Beside its knuckles, where the shorter Franka Hand has nothing.
        knuckle = reading.pose.to_world(np.array([0.034, 0.07, -0.06]))
        frame = Frame(
            np.zeros((1, 1, 3)), None, np.eye(3), np.eye(4), kinematics.body({"right": reading})
        )
        assert frame.on_robot(knuckle[None])[0] == (stroke is not None)

        lamp = Fixtures(keep_out={"lamp": box_corners(knuckle - 0.002, knuckle + 0.002)})
        postures = {"right": REST}, {"right": REST - 0.5 * np.eye(7)[0]}
        check = ClearanceCheck(kinematics, lamp).check
        if stroke is None:
            check(*postures, {"right": 0.0}, Limits())
        else:
            with pytest.raises(Refused, match=r"right arm's hand .* keep-out box 'lamp'"):
                check(*postures, {"right": 0.0}, Limits())


def test_the_postures_in_which_an_arm_hits_itself_are_refused_and_few_others():
    bases = {"right": FILE.bases()["right"]}
    kinematics, model = Kinematics(bases, {"right": REST}), fr3.FR3.build(bases).compile()
    check, data = ClearanceCheck(kinematics, Fixtures()).check, mujoco.MjData(model)
    hits, refusals = [], []
    for joints in np.random.default_rng(0).uniform(*kinematics.joint_ranges.T, (600, 7)):
        data.qpos[:] = [*joints, 0.04, 0.04]
        mujoco.mj_forward(model, data)
        hits.append(data.ncon > 0)
        try:
            check({"right": joints}, {"right": REST}, {"right": 0.08}, Limits())
            refusals.append(False)
        except Refused as refusal:
            refusals.append("its own" in str(refusal))
    hit, refused = np.array([hits, refusals])
    assert hit.sum() > 10 and refused[hit].all() and refused[~hit].mean() < 0.03
