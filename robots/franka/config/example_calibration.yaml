# The twin's external camera, in easy_handeye's format. It is for rehearsals, not for a real cell.
parameters:
  eye_on_hand: false
  robot_base_frame: fr3_link0
  tracking_base_frame: camera_color_optical_frame
transformation: {x: 1.0, y: -0.4, z: 0.75, qx: 0.841044, qy: 0.385988, qz: -0.158094, qw: -0.344476}
