"""`rpent verify` on the twin."""

import json

import rpent
from rpent.records.run import Run
from rpent_apps.cli import main


def test_the_twin_confirms_both_hands_paths_and_catches_a_false_one(tmp_path, capsys):
    folder = tmp_path / "run"
    with rpent.launch("dual_franka", task_id=1, seed=3, output_dir=folder) as robot:
        robot.move_delta(arm="left", delta_xyz=[0.02, 0, -0.03])
        robot.close_gripper(arm="right")
        robot.rotate_delta(arm="right", delta_rpy=[0, 0, 0.2])
        robot.recover_joint_posture()
    assert main(["verify", str(folder)]) == 0
    assert "by the operator's word" in capsys.readouterr().out

    steps = Run(folder).steps
    steps[2]["state"]["right_arm"]["tcp_pose"][0] += 0.004
    (folder / "steps.jsonl").write_text("".join(json.dumps(step) + "\n" for step in steps))
    assert main(["verify", str(folder)]) == 1
    assert "At step 2, right_arm.tcp_pose is 4.0 mm off" in capsys.readouterr().out
