"""Models of arms and grippers, and their kinematics."""
