"""`rpent flash`"""

from cyclopts import App

command = App(help="Work with Flash plans, which replay a solved task with no model.")
command.command(
    "skills.flash.generate:command", name="generate", help="Make a plan from a solved run."
)
