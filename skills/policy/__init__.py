"""Skills that let a learned policy drive the robot."""
