"""Random tool calls on the dual Franka's twin: `python -m benchmarks.twin_calls --seeds 140 180`.

Each seed is an episode of 25 moving calls, many of them aimed at the table, the tableware and the
other arm. Odd seeds have depth noise. With seeds that end in 2 or 3, no camera sees the basket.
Ctrl-C reports on the calls so far.
"""

from __future__ import annotations

import argparse
import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.twin_judge import Call, Judge, verdict_of
from robots import dual_franka
from robots.dual_franka.options import DualFrankaOptions
from rpent.episode.caller import Caller
from rpent.episode.env_process import load_task
from rpent.episode.episode import Episode
from rpent.episode.gate import Gate
from rpent.errors import BadInput
from rpent.geometry.vectors import Array, unit, vector
from rpent.rpc.client import RpcClient
from rpent.rpc.service import Service

CALLS = 25

_EMPTY = {"move_to": 24, "move_delta": 14, "rotate_delta": 12, "reach": 24, "grasp": 4, "pick": 10}
_EMPTY |= {"close_gripper": 4, "open_gripper": 4, "recover_joint_posture": 4}
_LADEN = {"place": 40, "move_to": 20, "move_delta": 15, "rotate_delta": 10, "handoff": 8}
_LADEN |= {"open_gripper": 7}
_TOUCH_N = 1.0


class RandomAgent:
    """Makes careless calls. Only its aim comes from the simulator."""

    def __init__(self, gate: Gate, env: RpcClient, seed: int) -> None:
        self._gate, self._env, self._random = gate, env, np.random.default_rng(seed)
        self._truth = env.call("truth.look")
        self.check: dict[str, Any] | None = None
        """What `check_pose` said of the last call, if that was a `reach`."""

    def call(self) -> Call:
        arm = str(self._random.choice(list(self._truth["held"])))
        weights = _LADEN if self._truth["held"][arm] else _EMPTY
        tool = str(self._random.choice(list(weights), p=vector([*weights.values()]) / 100))
        arguments = self._arguments(tool, arm)
        self.check = self._data("check_pose", arguments) if tool == "reach" else None
        observations = self._gate.episode.observations
        step, result = observations.latest, {}
        with contextlib.suppress(BadInput):
            self._data(tool, arguments)
        if observations.latest > step:
            result = observations.view(images=False).data["log"]["result"]
        before, self._truth = self._truth, self._env.call("truth.look")
        return Call(tool, arguments, result, before, self._truth)

    def _data(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        return self._gate.call(tool, arguments, Caller(wants_images=False)).data

    def _arguments(self, tool: str, arm: str) -> dict[str, Any]:
        random, own = self._random, {"arm": arm}
        match tool:
            case "move_to":
                return own | {"xyz": self._spot(arm).tolist()}
            case "move_delta":
                return own | {"delta_xyz": random.normal([0, 0, -0.03], 0.07).tolist()}
            case "rotate_delta":
                return own | {"delta_rpy": random.normal(0, 0.55, 3).clip(-2, 2).tolist()}
            case "reach" | "grasp":
                approach = unit(random.normal([0, 0, -1], [0.4, 0.4, 0.2]))
                fingers = np.cross(approach, random.normal(size=3))
                axes = {"approach": approach.tolist(), "finger_axis": unit(fingers).tolist()}
                gap = {"width": self._gate.episode.info.arms[arm].max_opening}
                return own | {"xyz": self._spot(arm).tolist(), "standoff": 0.05} | axes | gap
            case "pick" | "place":
                return own | self._target(tool, arm)
        return own if "gripper" in tool else {}

    def _spot(self, arm: str) -> Array:
        """Low down near a thing, near the other hand, or anywhere."""
        random, episode = self._random, self._gate.episode
        info, kind = episode.info.arms[arm], random.random()
        spot = random.uniform(info.low, [0.7, info.high[1], 0.45])
        things = [xyz for xyz in self._truth["centres"].values() if self._in_reach(arm, xyz)]
        if kind < 0.6 and things:
            spread = 0.12 if arm == "left" else 0.06
            spot[:] = *random.normal(random.choice(things)[:2], spread), random.exponential(0.07)
        elif kind < 0.7:
            other = next(state for name, state in episode.state.arms.items() if name != arm)
            spot = random.normal(other.pose.position, 0.1)
        return vector(np.clip(spot, info.low, info.high))

    def _target(self, tool: str, arm: str) -> dict[str, Any]:
        things = self._data("view_scene", {})["things"]
        near = [thing for thing in things if self._in_reach(arm, thing["world_xyz"])]
        chosen = [thing for thing in near if (thing["size"][1] > 0.25) == (tool == "place")]
        if chosen:
            return {"id": chosen[self._random.integers(len(chosen))]["id"]}
        if tool == "pick":
            return {"point": self._random.integers(200, 400, 2).tolist()}
        shoulder = self._gate.episode.info.arms[arm].shoulder
        return {"xyz": [*(shoulder[:2] + self._random.uniform([0.35, -0.3], [0.65, 0.3])), 0.0]}

    def _in_reach(self, arm: str, xyz: Array) -> bool:
        return bool(abs(xyz[1] - self._gate.episode.info.arms[arm].shoulder[1]) < 0.45)


def random_calls(
    env: RpcClient, folder: Path, seed: int, count: int = CALLS
) -> Iterator[tuple[Call, dict[str, Any] | None]]:
    """One episode's calls, each with what `check_pose` said of it."""
    options = DualFrankaOptions(task_id=1, seed=seed, depth_noise="d455" if seed % 2 else None)
    load_task(env, options)
    env.call("truth.hide_basket", _hides_basket(seed))
    with Episode(dual_franka.get_env_spec(), options, folder, env=env) as episode:
        episode.wait_ready()
        agent = RandomAgent(Gate(episode, dual_franka.get_toolkit()), env, seed)
        for _ in range(count):
            call = agent.call()
            yield call, agent.check


def _hides_basket(seed: int) -> bool:
    return seed % 10 in (2, 3)


def _run(env: RpcClient, folder: Path, seeds: range) -> None:
    judges, calls = {"without": Judge(), "with": Judge()}, []
    peaks: dict[str, list[float]] = {"seen": [], "unseen": []}
    with contextlib.suppress(KeyboardInterrupt):
        for seed in seeds:
            hidden = _hides_basket(seed)
            print(f"seed {seed}", flush=True)
            judge = Judge() if hidden else judges["with" if seed % 2 else "without"]
            for number, (call, check) in enumerate(random_calls(env, folder / str(seed), seed)):
                calls.append(call)
                wrong = judge.judge(call, env)
                if check is not None:
                    arrived = bool(call.result.get("reached")) and call.peak_force < _TOUCH_N
                    verdict = verdict_of(not check["clear"], not arrived)
                    judge.counts["check_pose"][verdict] += 1
                    wrong += [f"check_pose: {verdict}"] * (verdict != "right")
                # What the arm pushes may hit the basket too.
                if call.peak_force > _TOUCH_N:
                    unseen = hidden and any(other != "table" for _, other, _ in call.contacts)
                    peaks["unseen" if unseen else "seen"].append(call.peak_force)
                wrong += ["forbidden contact"] * bool(call.forbidden) + [
                    "unreported"
                ] * call.unreported
                if wrong or call.peak_force > 60:
                    touched = [(part, other, round(force)) for part, other, force in call.contacts]
                    ending = call.result.get("stop_reason")
                    print(
                        f"seed {seed}, call {number}: {call.tool} {ending} {wrong} {touched}",
                        flush=True,
                    )
    _report(calls, peaks, judges)


def _report(calls: list[Call], peaks: dict[str, list[float]], judges: dict[str, Judge]) -> None:
    print(f"{len(calls)} calls, of which {sum(bool(call.result) for call in calls)} moved")
    print(f"Contacts with the table or the other arm: {sum(bool(c.forbidden) for c in calls)}")
    print(f"Contacts above 20 N that went unreported: {sum(c.unreported for c in calls)}")
    for kind, forces in peaks.items():
        figures = np.quantile(forces or [0], [0.5, 0.95, 1]).round().tolist()
        over = sum(force > 80 for force in forces)
        print(f"{len(forces)} calls touched {kind} surfaces, {over} with over 80 N.", end=" ")
        print(f"Median, 95th percentile and greatest peak: {figures}")
    for noise, judge in judges.items():
        print(f"\nWith the basket in view, {noise} noise\n{judge.table()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs=2, default=[140, 180], metavar=("FROM", "BELOW"))
    parser.add_argument("--output-dir", type=Path, help="keep the run folders here")
    flags = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        Service("env", "benchmarks.twin_truth_env", [], Path(scratch, "env.log")) as service,
    ):
        _run(service.connect(), flags.output_dir or Path(scratch), range(*flags.seeds))


if __name__ == "__main__":
    main()
