# A dual Franka cell. The twin runs with these values when no --robot-config is given.
# For your own cell, copy the file and replace every address, serial number and measure.
# Metres and radians. Where there are two rows, the left arm's comes first.

robot:
  arms:
    left:
      ip: 192.0.2.11  # Reserved for documentation: it leads nowhere.
      gripper: {type: franka}
    right:
      ip: 192.0.2.12
      gripper: {type: franka}

cameras:
  agent_observation:
    inline_cameras: [d455]  # Sent with every result.
    auxiliary_cameras: [left_wrist, base, right_wrist]  # Recorded, and named by path.
  observation:
    base: [{serial: "000000000001", type: realsense}]
    left_wrist: [{serial: left-wrist-video-index0, type: lumos}]
    right_wrist: [{serial: right-wrist-video-index0, type: lumos}]
  perception:
    d455: {serial: "000000000002", type: realsense}

workspace:
  joint_reset_qpos:
    - [0.0, -0.6, 0.0, -2.2, 0.0, 1.6, 0.785]
    - [0.0, -0.6, 0.0, -2.2, 0.0, 1.6, 0.785]
  # x, y, z, roll, pitch and yaw of the fingertips, each arm in its own base frame.
  ee_pose_limit_min:
    - [0.25, -0.55, 0.005, -3.1416, -3.1416, -3.1416]
    - [0.25, -0.55, 0.005, -3.1416, -3.1416, -3.1416]
  ee_pose_limit_max:
    - [0.8, 0.55, 0.7, 3.1416, 3.1416, 3.1416]
    - [0.8, 0.55, 0.7, 3.1416, 3.1416, 3.1416]
  # Optional, in right_base: the table's top, and boxes that no part of an arm may enter.
  # table_z: 0.0
  # keep_out:
  #   lamp: {xyz_min: [0.7, -0.6, 0.0], xyz_max: [0.8, -0.5, 0.6]}

# Optional. docs/dual-franka.md lists every limit with its default.
safety:
  max_speed_m_s: 0.25
  min_arm_gap_m: 0.015

joint_health:
  thresholds:
    left: &thresholds
      warning_drift_l2: 2.4
      critical_drift_l2: 3.1
      warning_min_joint_margin: 0.45
      critical_min_joint_margin: 0.25
    right: *thresholds

perception:
  localization_validity:
    base_camera:
      depth_m: [0.15, 1.7]
      right_base_xyz_min: [0.15, -0.6, -0.02]
      right_base_xyz_max: [0.95, 1.25, 0.8]
    d455_camera:
      depth_m: [0.15, 1.7]
      right_base_xyz_min: [0.15, -0.6, -0.02]
      right_base_xyz_max: [0.95, 1.25, 0.8]
  base_frames:
    T_right_base_left_base:
      matrix:
        - [1, 0, 0, 0.01]
        - [0, 1, 0, 0.69]
        - [0, 0, 1, 0]
        - [0, 0, 0, 1]
