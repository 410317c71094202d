"""A Franka cell in MuJoCo."""

from robots._shared.versions import required


def require_extra() -> dict[str, str]:
    """The versions of the packages that the env process needs."""
    return required("franka", "A Franka", "mujoco", "mink", "franky-sim")
