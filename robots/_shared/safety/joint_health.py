"""Joint health: how near an arm is to a limit, a singularity or a twisted posture."""

from __future__ import annotations

from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from rpent.geometry.vectors import Array, length

# These measures are worse when they are higher, and the others when they are lower.
_WORSE_WHEN_HIGHER = ("drift_l2", "q1", "condition_number")


class Thresholds(BaseModel):
    """The warning and critical level of each measure of joint health. Angles are in radians."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    warning_drift_l2: float = 2.4
    critical_drift_l2: float = 3.1
    warning_q1: float = 1.7
    critical_q1: float = 2.1
    warning_q3: float = -1.6
    critical_q3: float = -2.1
    warning_condition_number: float = 75.0
    critical_condition_number: float = 100.0
    warning_sigma_min: float = 0.03
    critical_sigma_min: float = 0.02
    warning_min_joint_margin: float = 0.45
    critical_min_joint_margin: float = 0.25


def joint_health(
    joints: Array, rest: Array, jacobian: Array, ranges: Array, thresholds: Thresholds
) -> dict[str, Any]:
    """`status` is ok, warning or critical, and `reasons` names each threshold that is passed."""
    sigmas = np.linalg.svd(jacobian, compute_uv=False)
    measures = {
        "drift_l2": length(joints - rest),
        "q1": float(joints[0]),
        "q3": float(joints[2]),
        "condition_number": float(sigmas[0] / max(sigmas[-1], 1e-9)),
        "sigma_min": float(sigmas[-1]),
        "min_joint_margin": float(
            min((joints - ranges[:, 0]).min(), (ranges[:, 1] - joints).min())
        ),
    }
    passed = {}
    for name, value in measures.items():
        for level in ("warning", "critical"):
            limit = getattr(thresholds, f"{level}_{name}")
            if value > limit if name in _WORSE_WHEN_HIGHER else value < limit:
                passed[name] = (level, f"{name} is {value:.3g}, past {level}_{name} {limit:g}")
    levels = [level for level, _ in passed.values()]
    status = "critical" if "critical" in levels else "warning" if levels else "ok"
    return {"status": status, "reasons": [reason for _, reason in passed.values()], **measures}
