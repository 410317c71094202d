format_version: 1
task: reach
robot: dual_franka
summary: Move the fingertips to a point.
control_period_s: 0.1
max_steps: 60
observations:
  policy:
  - name: hand_to_target
    shape:
    - 3
    scale: 10.0
  - name: hand_velocity
    shape:
    - 3
    scale: 5.0
  critic:
  - name: hand_to_target
    shape:
    - 3
    scale: 10.0
  - name: hand_velocity
    shape:
    - 3
    scale: 5.0
  - name: hand_position
    shape:
    - 3
    scale: 1.0
  - name: joint_velocity
    shape:
    - 7
    scale: 1.0
action:
  kind: hand_step
  size: 3
  scale: 0.02
goal:
  low:
  - 0.3
  - -0.35
  - 0.03
  high:
  - 0.65
  - 0.35
  - 0.5
  tolerance_m: 0.02
  object_radius_m: null
