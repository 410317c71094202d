"""The twin: the dual Franka's cell in MuJoCo."""
