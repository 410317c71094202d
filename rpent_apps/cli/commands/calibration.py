"""`rpent calibration`"""

from cyclopts import App

from rpent.registry import load_robot

command = App(help="Work with the hand-eye calibration of a dual Franka cell.")
command.command(
    load_robot("dual_franka").get_env_spec().commands["check-calibration"], name="check"
)
