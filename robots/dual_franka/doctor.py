"""What `rpent doctor` checks in a real cell of two arms."""

from functools import partial

from robots._shared.franka import doctor
from robots.dual_franka.backends import BACKENDS

cell_checks = partial(doctor.cell_checks, BACKENDS)
