# One Franka arm. The twin runs with these values when no --robot-config is given.
# For your own cell, copy the file and replace every address, serial number and measure.
# Metres and radians, in the arm's base frame.

robot:
  ip: 192.0.2.10  # Reserved for documentation: it leads nowhere.
  model: fr3  # Or panda.
  end_effector: {type: franka}  # Or {type: robotiq, connection: /dev/serial/by-id/ADAPTER}.

cameras:
  # One fixed camera, and one on the hand, which has "wrist" in its name. Either may be left out.
  devices:
    external: {serial: "000000000001", type: realsense}
    wrist: {serial: "000000000002", type: realsense}

workspace:
  joint_reset_qpos: [0.0, -0.6, 0.0, -2.2, 0.0, 1.6, 0.785]
  # x, y, z, roll, pitch and yaw of the fingertips.
  ee_pose_limit_min: [0.25, -0.55, 0.005, -3.1416, -3.1416, -3.1416]
  ee_pose_limit_max: [0.8, 0.55, 0.7, 3.1416, 3.1416, 3.1416]
  # Optional: the table's top, and boxes that no part of the arm may enter.
  # table_z: 0.0
  # keep_out:
  #   lamp: {xyz_min: [0.7, -0.6, 0.0], xyz_max: [0.8, -0.5, 0.6]}

# Optional. docs/dual-franka.md lists every limit with its default.
safety:
  max_speed_m_s: 0.25

# Each camera's hand-eye calibration. A relative path starts at this file's folder.
perception:
  calibration:
    external: external.yaml
    wrist: wrist.yaml
