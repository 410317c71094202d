"""Reads the launch file that MoveIt Calibration saves: one tf2 `static_transform_publisher`.

ROS 1's is XML. ROS 2's is XML or Python, which is parsed and never run.
"""

from __future__ import annotations

import ast
import contextlib
import math
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from scipy.spatial.transform import Rotation

from robots._shared.calibration import frames
from rpent.errors import BadInput
from rpent.files.jsonfiles import read_config_text

SUFFIXES = (".launch", ".xml", ".py")

_PUBLISHER = "static_transform_publisher"
_MOVEITS_NODE = "camera_link_broadcaster"
_POSITION, _QUATERNION = ("x", "y", "z"), ("qx", "qy", "qz", "qw")
_ANGLES, _FRAMES = ("yaw", "pitch", "roll"), ("frame-id", "child-frame-id")


def read_launch_file(path: Path) -> dict[str, Any]:
    """The published transform, under easy_handeye's keys."""
    text = read_config_text(path)
    try:
        nodes = _python_nodes(text) if path.suffix.lower() == ".py" else _xml_nodes(text.strip())
    except (SyntaxError, RecursionError) as error:
        raise BadInput(f"{path} is not a valid launch file: {error}.") from error
    if len(nodes) != 1:
        raise BadInput(f"{path} must start one {_PUBLISHER}, and starts {len(nodes)}.")
    [(node, words)] = nodes
    given = _arguments(path, words)
    parent, child = (given.pop(key) for key in _FRAMES)
    values = {key: _number(path, key, word) for key, word in given.items()}
    if values.keys() >= set(_ANGLES):
        if node == _MOVEITS_NODE and not words[0].startswith("--"):
            raise BadInput(
                f"{path} gives three angles, which MoveIt wrote in one order until 2020 and tf "
                "reads in another. Give the rotation as a quaternion: x y z qx qy qz qw."
            )
        turn = Rotation.from_euler("ZYX", [values.pop(key) for key in _ANGLES])
        values |= dict(zip(_QUATERNION, turn.as_quat().tolist(), strict=True))
    on_hand = not frames.is_base(parent)
    known = frames.flange_frame(parent) or frames.is_end_effector(parent)
    if on_hand and not known:
        raise BadInput(
            f"{path} gives {child} in the frame {parent}. That must be the arm's base (link0), "
            "or for a camera on a hand link7, link8, the hand or the end effector."
        )
    return {
        "eye_on_hand": on_hand,
        "robot_effector_frame" if on_hand else "robot_base_frame": parent,
        "tracking_base_frame": child,
        "transformation": values,
    }


def _xml_nodes(text: str) -> list[tuple[str, list[str]]]:
    """Each publisher's name and arguments."""
    return [
        (node.get("name", ""), node.get("args", "").split())
        for node in ElementTree.fromstring(text).iter("node")
        if _PUBLISHER in (node.get("type"), node.get("exec"))
    ]


def _python_nodes(text: str) -> list[tuple[str, list[str]]]:
    def word(node: ast.expr | None) -> str:
        if isinstance(node, ast.Constant):
            return str(node.value)
        return ast.unparse(node) if node else ""

    calls = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call))
    return [
        (word(given.get("name")), [word(w) for w in getattr(given.get("arguments"), "elts", [])])
        for given in ({each.arg: each.value for each in call.keywords} for call in calls)
        if word(given.get("executable")) == _PUBLISHER
    ]


def _arguments(path: Path, words: list[str]) -> dict[str, str]:
    """The publisher's arguments by name, whether they are given as flags or in order."""
    forms = [(*_POSITION, *rotation, *_FRAMES) for rotation in (_QUATERNION, _ANGLES)]
    if words and words[0].startswith("--"):
        flags = [word.removeprefix("--") for word in words[::2]]
        if len(words) % 2 == 0 and sorted(flags) in map(sorted, forms):
            return dict(zip(flags, words[1::2], strict=True))
    else:
        # The publisher of the older package `tf` also takes a period.
        ordered = words[:-1] if words and words[-1].replace(".", "").isdigit() else words
        for form in forms:
            if len(ordered) == len(form):
                return dict(zip(form, ordered, strict=True))
    raise BadInput(
        f"{path}: the publisher's arguments must be {' '.join(forms[0])}, written out in that "
        f"order or as flags. They are: {' '.join(words):.200}"
    )


def _number(path: Path, key: str, word: str) -> float:
    with contextlib.suppress(ValueError):
        if math.isfinite(value := float(word)):
            return value
    raise BadInput(f"{path}: {key} should be a number, not {word!r:.80}.")
