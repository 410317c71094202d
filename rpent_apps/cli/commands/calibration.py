"""`rpent calibration`"""

from cyclopts import App

from rpent.registry import load_robot

command = App(help="Make and check the hand-eye calibration of a Franka cell.")
# The dual Franka offers the commands, and each takes either robot as --robot.
_offered = load_robot("dual_franka").get_env_spec().commands
command.command(_offered["calibration-board"], name="board")
command.command(_offered["run-calibration"], name="run")
command.command(_offered["check-calibration"], name="check")
