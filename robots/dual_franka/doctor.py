"""What `rpent doctor` checks in a real cell of two arms.

It is kept for programs written against release 0.1.0. The product uses the shared module.
"""

from functools import partial

from robots._shared.franka import doctor
from robots.dual_franka.backends import BACKENDS

cell_checks = partial(doctor.cell_checks, BACKENDS)
