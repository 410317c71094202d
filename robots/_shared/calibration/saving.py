"""Writes a new calibration where a run reads it, and keeps whatever was there."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from robots._shared.calibration.formats import camera_keys
from robots._shared.calibration.mounts import DEFAULT_PATH, named_path
from robots._shared.calibration.roles import Roles
from rpent.errors import BadInput
from rpent.files.jsonfiles import dumps, plain, read_json, write_whole
from rpent.files.yamlfiles import load_yaml
from rpent.geometry.pose import Pose

_YAML = (".yaml", ".yml")


def record_of(camera: str, arm: str, pose: Pose, *, on_hand: bool) -> dict[str, Any]:
    """A camera's pose on an arm's end effector or in its base frame, as easy_handeye saves it."""
    parameters = {
        "namespace": camera,
        "eye_on_hand": on_hand,
        "robot_base_frame": f"{arm}_base",
        "robot_effector_frame": f"{arm}_EE",
        "tracking_base_frame": f"{camera}_camera_color_optical_frame",
    }
    values = zip(("x", "y", "z", "qx", "qy", "qz", "qw"), plain(pose.xyz_quat, 6), strict=True)
    return {"parameters": parameters, "transformation": dict(values)}


def path_a_run_reads(roles: Roles, camera: str, robot_config: Path | None) -> Path | None:
    """Where a run that has no --calibration-path looks for this camera, if anywhere."""
    if name := roles.named_files().get(camera):
        return named_path(robot_config, name)
    return None if roles.files else DEFAULT_PATH.expanduser()


class Destination:
    """The file for one camera's new calibration: easy_handeye's YAML, or RPent's JSON."""

    def __init__(self, path: Path, roles: Roles, camera: str, *, overwrite: bool) -> None:
        """Refuses a path that `save` would refuse, so that no calibration is made in vain."""
        self.path, self._roles, self._camera, self._overwrite = path, roles, camera, overwrite
        if path.suffix.lower() not in (".json", *_YAML):
            raise BadInput(f"A calibration is saved as .yaml or .json, not as {path}. Give --out.")
        self._kept()

    def save(self, record: Mapping[str, Any]) -> Path | None:
        """Returns where the file's earlier content now is, if it had any."""
        kept, backup = self._kept(), None
        if self.path.exists():
            names = (Path(f"{self.path}.{number}.bak") for number in itertools.count(1))
            backup = next(name for name in names if not name.exists())
            write_whole(backup, self.path.read_bytes())
        if self.path.suffix.lower() in _YAML:
            text = yaml.safe_dump(dict(record), sort_keys=False)
        else:
            text = dumps(kept | {f"{self._camera}_camera": record}, indent=2) + "\n"
        write_whole(self.path.resolve(), text)
        return backup

    def _kept(self) -> dict[str, Any]:
        """What the file holds besides this camera."""
        if not self.path.exists():
            return {}
        is_yaml = self.path.suffix.lower() in _YAML
        content = load_yaml(self.path) if is_yaml else read_json(self.path)
        wrists = content.get("wrist_cameras")
        wrists = wrists if isinstance(wrists, dict) else {}
        keys = [*camera_keys(content), *wrists]
        own = [key for key in keys if self._roles.camera_of(key, self.path) == self._camera]
        if is_yaml and own != keys:
            raise BadInput(f"{self.path} holds other cameras too. Give another --out.")
        whole = is_yaml or not keys
        if (own or whole) and not self._overwrite:
            raise BadInput(
                f"{self.path} exists{f', and has the {self._camera} camera' * bool(own)}. Give "
                "another --out, or --overwrite, which keeps a copy of the file."
            )
        for key in own:
            (wrists if key in wrists else content).pop(key)
        return {} if whole else content
