"""Forwards the import paths and `python -m` paths of earlier releases to where the code is now."""

from __future__ import annotations

import importlib
import os
import pkgutil
import sys
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from rpent.version import PACKAGES

MODULES = {
    "bridges.cli": "rpent_apps.cli",
    "bridges.client": "rpent.api.client",
    "bridges.dashboard": "rpent_apps.viewer.dashboard",
    "bridges.dashboard.follower": "rpent_apps.viewer.dashboard.robot_monitor",
    "bridges.dashboard.library": "rpent_apps.viewer.dashboard.run_index",
    "bridges.dashboard.visit": "rpent_apps.viewer.dashboard.page_connection",
    "bridges.explore": "rpent_apps.exploration",
    "bridges.explore.bench": "rpent_apps.exploration.shared_services",
    "bridges.planners.handover": "bridges.planners.context",
    "bridges.policy_console": "rpent_apps.consoles.policy",
    "bridges.reference": "rpent_apps.reference",
    "bridges.report": "rpent_apps.viewer.report",
    "bridges.rl.configs": "rpent_apps.training.configs",
    "bridges.rl.distributed": "rpent_apps.training.distributed",
    "bridges.rl.export": "rpent_apps.training.export",
    "bridges.rl.flags": "rpent_apps.training.flags",
    "bridges.rl.foreign": "rpent_apps.training.foreign",
    "bridges.rl.job": "rpent_apps.training.job",
    "bridges.rl.libraries": "rpent_apps.training.libraries",
    "bridges.rl.play": "rpent_apps.training.play",
    "bridges.rl.progress": "rpent_apps.training.progress",
    "bridges.rl.runs": "rpent_apps.training.runs",
    "bridges.rl.train": "rpent_apps.training.train",
    "bridges.rl.video": "rpent_apps.training.video",
    "bridges.rl.watched": "rpent_apps.training.monitored_env",
    "bridges.sweep": "rpent_apps.evaluation.sweep",
    "bridges.verification": "rpent_apps.evaluation.verification",
    "mcp_servers.door": "mcp_servers.listener",
    "mcp_servers.lobby": "mcp_servers.task_selection",
    "robots._shared.fr3": "robots._shared.arms.fr3",
    "robots._shared.graphics": "robots._shared.simulation.graphics",
    "robots._shared.guard": "robots._shared.safety.guard",
    "robots._shared.interlock": "robots._shared.safety.interlock",
    "robots._shared.kinematics": "robots._shared.arms.kinematics",
    "robots._shared.limits": "robots._shared.safety.limits",
    "robots._shared.mujoco_body": "robots._shared.simulation.mujoco_body",
    "robots._shared.mujoco_camera": "robots._shared.simulation.mujoco_camera",
    "robots._shared.mujoco_canvas": "robots._shared.simulation.mujoco_canvas",
    "robots._shared.mujoco_pose": "robots._shared.simulation.mujoco_pose",
    "robots._shared.mujoco_twin": "robots._shared.simulation.mujoco_twin",
    "robots._shared.rig": "robots._shared.drivers.rig",
    "robots._shared.robosuite_camera": "robots._shared.simulation.robosuite_camera",
    "robots._shared.robosuite_panda": "robots._shared.arms.robosuite_panda",
    "robots._shared.yaml_file": "rpent.files.yamlfiles",
    "robots.dual_franka.actions": "robots._shared.guarded.actions",
    "robots.dual_franka.body": "robots.dual_franka.policy_adapter",
    "robots.dual_franka.calibration": "robots._shared.calibration",
    "robots.dual_franka.calibration.command": "robots._shared.calibration.commands",
    "robots.dual_franka.calibration.formats": "robots._shared.calibration.formats",
    "robots.dual_franka.calibration.hands": "robots._shared.calibration.hands",
    "robots.dual_franka.calibration.mounts": "robots._shared.calibration.mounts",
    "robots.dual_franka.calibration.report": "robots._shared.calibration.report",
    "robots.dual_franka.devices": "robots._shared.cell.devices",
    "robots.dual_franka.hardware": "robots._shared.drivers",
    "robots.dual_franka.hardware.arm": "robots._shared.drivers.franky_arm",
    "robots.dual_franka.hardware.cameras": "robots._shared.cameras.camera_set",
    "robots.dual_franka.hardware.fingers": "robots._shared.drivers.gripper",
    "robots.dual_franka.hardware.rig": "robots._shared.drivers.franky_rig",
    "robots.dual_franka.hardware.site": "robots._shared.cell.site",
    "robots.dual_franka.health": "robots._shared.safety.joint_health",
    "robots.dual_franka.robot": "robots._shared.guarded.robot",
    "robots.dual_franka.robot_file": "robots._shared.cell.robot_file",
    "robots.dual_franka.tools": "robots._shared.tools",
    "robots.dual_franka.tools.locating": "robots._shared.tools.locating",
    "robots.dual_franka.tools.moving": "robots._shared.tools.moving",
    "robots.dual_franka.tools.posture": "robots._shared.tools.posture",
    "robots.dual_franka.tools.setup": "robots._shared.tools.setup",
    "robots.dual_franka.tools.vla": "robots.dual_franka.vla_tools",
    "robots.dual_franka.twin": "robots._shared.franka_twin",
    "robots.robocasa.body": "robots.robocasa.policy_adapter",
    "rpent.access": "rpent.rpc.access",
    "rpent.attempts": "rpent.episode.attempts",
    "rpent.bounded_json": "rpent.files.bounded_json",
    "rpent.context": "rpent.episode.context",
    "rpent.directory": "rpent.rpc.directory",
    "rpent.env_process": "rpent.episode.env_process",
    "rpent.episode_tools": "rpent.episode.tools",
    "rpent.file_tools": "rpent.episode.file_tools",
    "rpent.final_verdict": "rpent.operator.final_verdict",
    "rpent.gate": "rpent.episode.gate",
    "rpent.input_limits": "rpent.files.input_limits",
    "rpent.models": "rpent.episode.models",
    "rpent.observations": "rpent.episode.observations",
    "rpent.records.jsonfiles": "rpent.files.jsonfiles",
    "rpent.records.tomlfiles": "rpent.files.tomlfiles",
    "rpent.records.yamlfiles": "rpent.files.yamlfiles",
    "rpent.remote": "rpent.rpc.remote_robot",
    "rpent.reset_tools": "rpent.episode.reset_tools",
    "rpent.stacks": "rpent.installation",
    "rpent.steering": "rpent.operator.steering",
    "rpent.validation": "rpent.files.validation",
    "rpent.verdict_tool": "rpent.operator.verdict_tool",
    "skills.arm": "skills.motion.arm",
    "skills.clearance": "skills.motion.clearance",
    "skills.colour": "skills.perception.colour",
    "skills.colour.carrying": "skills.manipulation.by_colour",
    "skills.colour.sighting": "skills.perception.colour.estimate",
    "skills.flash.look": "skills.flash.appearance",
    "skills.grasp": "skills.manipulation.grasp",
    "skills.handoff": "skills.manipulation.handoff",
    "skills.limits": "skills.motion.limits",
    "skills.policy.body": "skills.policy.adapter",
    "skills.route": "skills.motion.route",
    "skills.trained": "skills.policy.trained",
    "skills.transfer": "skills.manipulation.transfer",
}
"""Each module's old path and its new one. What was in a package has moved with it."""

NAMES = {
    "bridges.flash.grounding": {"Found": "LocatedAnchor"},
    "bridges.flash.vla_steps": {"Carry": "CarryOffset", "StandIn": "ScriptedPick"},
    "bridges.llm.scripted_model": {"Says": "ScriptedReply"},
    "bridges.planners.context": {"Handover": "PlannerContext"},
    "bridges.rl": {
        "Library": "rpent_apps.training:Library",
        "require_extra": "rpent_apps.training:require_extra",
    },
    "bridges.xpolicylab.deployment": {
        "Needs": "ServiceRequirements",
        "validated": "rpent.files.validation:validated",
    },
    "bridges.xpolicylab.placement": {"Place": "DevicePlacement"},
    "mcp_servers.listener": {"Door": "Listener", "url_of": "rpent.rpc.endpoint:url_of"},
    "mcp_servers.task_selection": {"Lobby": "TaskSelector"},
    "robots._shared.calibration.hands": {"Sighting": "HandDetection"},
    "robots._shared.drivers.gripper": {"Fingers": "GripperMonitor"},
    "robots._shared.drivers.report": {"Report": "ArmReport"},
    "robots._shared.guarded.robot": {"DualFranka": "GuardedRobot"},
    "robots._shared.tools.moving": {
        "recover_joint_posture": "robots._shared.tools.posture:recover_joint_posture",
        "reset_robot": "robots._shared.tools.posture:reset_robot",
    },
    "robots._shared.cell.robot_file": {
        "FORMAT_VERSION": "robots._shared.cell.cell_file:FORMAT_VERSION"
    },
    "robots.dual_franka.backends": {
        "require_drivers": "robots._shared.franka.backends:require_drivers"
    },
    "robots.dual_franka.doctor": {
        "checks": "robots._shared.franka.doctor:checks",
        "require_extra": "robots._shared.franka_twin:require_extra",
    },
    "robots.dual_franka.options": {"UserPath": "robots._shared.franka.options:UserPath"},
    "robots.dual_franka.policy_adapter": {"FrankaBody": "FrankaAdapter"},
    "robots.dual_franka.rl.chain": {"Chain": "BatchedKinematics"},
    "robots.dual_franka": {"FRAME": "robots._shared.cell.names:FRAME"},
    "robots.libero.vla": {"LiberoBody": "LiberoAdapter"},
    "robots.robocasa.policy_adapter": {"RoboCasaBody": "RoboCasaAdapter"},
    "robots.robocasa": {
        "IMAGE_SIZE": "robots.robocasa.names:IMAGE_SIZE",
        "STAND_IN": "robots.robocasa.names:STAND_IN",
    },
    "rpent.episode": {"Episode": "rpent.episode.episode:Episode"},
    "rpent.memory.change": {"Change": "Transaction"},
    "rpent.memory.folder": {"Pair": "SolvedRun"},
    "rpent.operator": {
        "ANSWERS": "rpent.operator.operator:ANSWERS",
        "EVENTS_FILE": "rpent.episode.status:EVENTS_FILE",
        "Operator": "rpent.operator.operator:Operator",
        "Request": "rpent.operator.operator:Request",
    },
    "rpent_apps.evaluation.sweep.schedule": {"Backlog": "EpisodeQueue"},
    "rpent_apps.exploration.loop": {"Explored": "ExplorationResult"},
    "rpent_apps.exploration.shared_services": {
        "Bench": "SharedServices",
        "open_bench": "open_services",
    },
    "rpent_apps.training.configs.base": {"Open": "ExtensibleConfig", "Plan": "TrainingPlan"},
    "rpent_apps.training.distributed": {"Team": "ProcessGroup", "find_team": "find_process_group"},
    "rpent_apps.training.monitored_env": {"Watched": "MonitoredEnv"},
    "rpent_apps.viewer.dashboard.page_connection": {
        "Visit": "PageConnection",
        "Wishes": "PageRequest",
    },
    "rpent_apps.viewer.dashboard.robot_monitor": {"Follower": "RobotMonitor"},
    "rpent_apps.viewer.dashboard.run_index": {"Library": "RunIndex"},
    "skills.flash.appearance": {
        "Look": "Appearance",
        "Stored": "StoredModel",
        "look_of": "appearance_of",
    },
    "skills.flash.finder": {"Sighting": "AnchorMatch"},
    "skills.flash.naming": {"Moment": "PlanEvent"},
    "skills.flash.plan": {"cell_of": "rpent.memory.note:task_of"},
    "skills.flash.signature": {"Body": "ObjectSignature"},
    "skills.models.sam_server": {"MAX_MATCHES": "skills.models.vision:MAX_MATCHES"},
    "skills.motion.arm": {
        "Load": "skills.motion.load:Load",
        "CONTACT_N": "rpent.body:FRANKA_HAND.contact_force",
        "HELD_GAP_M": "rpent.body:FRANKA_HAND.held_gap",
    },
    "skills.motion.clearance": {
        "PALM_ABOVE_M": "rpent.body:FRANKA_HAND.palm_behind",
        "PALM_HALF_DEPTH_M": "rpent.body:FRANKA_HAND.palm_half_depth",
        "PALM_HALF_WIDTH_M": "rpent.body:FRANKA_HAND.palm_half_width",
    },
    "skills.perception.colour.estimate": {"Sighting": "ObjectEstimate"},
    "skills.policy.adapter": {"Body": "PolicyAdapter"},
    "skills.policy.trained.driver": {"Driver": "PolicyRunner"},
}
"""Renamed or moved names, by their module's new path: each one's new name, or `module:name`."""

_FOLDERS = tuple(str(Path(__file__).resolve().parents[1] / package) for package in PACKAGES)


def new_path(name: str) -> str | None:
    """Where a module has moved, if it has."""
    if name in MODULES:
        return MODULES[name]
    package, _, last = name.rpartition(".")
    moved = new_path(package) if package else None
    return moved and f"{moved}.{last}"


class _Alias(Loader):
    """Loads the same module object under its old path, so that patching either patches both."""

    def __init__(self, target: str) -> None:
        self._target = target

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(self._target)

    def get_code(self, name: str) -> CodeType:
        """What `python -m` runs."""
        source = f"import runpy; runpy.run_module({self._target!r}, None, '__main__', True)"
        return compile(source, name, "exec")


class _WithOldNames(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        name, lost = self.name, NAMES[self.name]

        def forward(old: str) -> Any:
            if old not in lost:
                raise AttributeError(f"module {name!r} has no attribute {old!r}")
            return pkgutil.resolve_name(lost[old] if ":" in lost[old] else f"{name}:{lost[old]}")

        vars(module)["__getattr__"] = forward
        super().exec_module(module)


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        # A user's own package may be called `skills` too.
        if not path or not os.path.realpath(next(iter(path))).startswith(_FOLDERS):
            return None
        if (moved := new_path(name)) and (found := find_spec(moved)):
            is_package = found.submodule_search_locations is not None
            return ModuleSpec(name, _Alias(moved), origin=found.origin, is_package=is_package)
        if name in NAMES and (spec := PathFinder.find_spec(name, path)):
            spec.loader = _WithOldNames(name, str(spec.origin))
            return spec
        return None


sys.meta_path.insert(0, _Finder())
