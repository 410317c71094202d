"""Agent and operator act in random order, and a small model says what must follow."""

import asyncio
import contextlib
import random
from collections import Counter

import httpx2
import pytest

from rpent.errors import BadInput
from rpent.records.run import Run
from tests.support.processes import until
from tests.support.twin import twin

# The example file's boxes in right_base, worked out apart from the code that enforces them.
BOXES = {
    "left": ([0.26, 0.14, 0.005], [0.81, 1.24, 0.7]),
    "right": ([0.25, -0.55, 0.005], [0.8, 0.55, 0.7]),
}
OPERATOR_TOOLS = ["answer_request", "clear_stop", "enable_motion", "abort", "view_status", "attend"]
SEEDS, ACTIONS = range(6), 60


class Machine:
    def __init__(self, robot, env, seed, enabled):
        self.robot, self.env, self.random = robot, env, random.Random(seed)
        self.enabled, self.stopped, self.aborted, self.finished = enabled, False, False, False
        self.pending = self.verdict = self.unheard = None
        self.ids, self.seen = ["r000000"], Counter()

    @property
    def may_move(self):
        return self.enabled and not (self.stopped or self.finished)

    def drives(self):
        return self.env.call("test.drives")

    async def step(self, late):
        rules = {
            self.move: 8,
            self.act_below_the_tools: 2,
            self.stop_in_motion: 1,
            self.ask: 5,
            self.answer: 6,
            self.stop: 1,
            self.clear: 4,
            self.enable: 2,
            self.overreach: 2,
            self.finish: 4 if late or not self.verdict else 0,
            self.abort: 0.3 * late,
        }
        rule = self.random.choices(list(rules), list(rules.values()))[0]
        could_move, before = self.may_move, len(self.drives())
        await rule()
        drives = self.drives()[before:]
        if drives:
            assert could_move
            assert rule in (self.move, self.stop_in_motion)
            self.seen["verdict cleared"] += self.verdict is not None
            self.pending = self.verdict = self.unheard = None
        self.seen["moved" if drives else f"{rule.__name__} while may_move={could_move}"] += 1
        for drive in drives:
            for arm, position in drive.items():
                for low, value, high in zip(BOXES[arm][0], position, BOXES[arm][1], strict=True):
                    # A hand that has come to rest on the edge may be held a hair beyond it.
                    assert low - 0.001 <= value <= high + 0.001
        status = await self.robot.tell("view_status")
        assert (status["request"] or {}).get("id") == self.pending
        assert (status["verdict"], status["aborted"]) == (self.verdict, self.aborted)
        assert (status["motion_enabled"], bool(status["stopped"])) == (self.enabled, self.stopped)
        assert self.robot.episode.success == (self.verdict == "success")

    @contextlib.contextmanager
    def works_if(self, allowed):
        with contextlib.nullcontext() if allowed else pytest.raises(BadInput):
            yield

    async def move(self):
        offset = [self.random.uniform(-0.15, 0.03), *(self.random.uniform(-0.1, 0.2) for _ in "yz")]
        tool, arguments = self.random.choice(
            [
                *[("move_delta", {"delta_xyz": offset})] * 4,
                ("rotate_delta", {"delta_rpy": offset}),
                ("close_gripper", {}),
                ("open_gripper", {}),
            ]
        )
        try:
            await self.robot.data(tool, arm=self.random.choice(list(BOXES)), **arguments)
        except BadInput as refusal:
            self.seen["kept in the box"] += "workspace box" in str(refusal)
        else:
            assert self.may_move

    async def act_below_the_tools(self):
        """What a policy sends: here a point outside the box, or any step while motion is off."""
        outside = [0.2, 0, 0.5, 1, 0, 0, 0, -1, 0, 0] * 2
        off = self.stopped or not self.enabled
        with pytest.raises(BadInput):
            self.env.call("robot.tick", {}) if off else self.env.call("robot.act", outside)

    async def stop_in_motion(self):
        if self.may_move:
            before = len(self.drives())
            self.env.call("test.set", pace_s=0.05)
            waiting = {
                "arm": "right",
                "xyz": [0.7, -0.4, 0.2],
                "step_clip": 0.001,
                "max_steps": 1000,
            }
            moving = asyncio.create_task(self.robot.result("move_to", **waiting))
            await until(lambda: len(self.drives()) > before)
            await self.stop()
            begun = len(self.drives())
            assert (await moving)["stop_reason"] == "operator_stop"
            assert len(self.drives()) <= begun + 1
            self.env.call("test.set", pace_s=0.0)

    async def ask(self):
        with self.works_if(not self.finished):
            reply = await self.robot.data("request_operator_verdict", wait_s=0)
            assert reply["verdict"] == (self.unheard or ("abort" if self.aborted else None))
            if reply["verdict"] is None:
                assert self.pending in (None, reply["request_id"])
                self.pending, self.verdict = reply["request_id"], None
                self.ids.append(self.pending)
            self.unheard = None

    async def answer(self):
        request_id = self.random.choice([self.ids[-1]] * 3 + self.ids[-3:])
        word = self.random.choice(["success", "success", "failure", "continue", "done"])
        with self.works_if(request_id == self.pending and word != "done"):
            await self.robot.tell("answer_request", request_id=request_id, answer=word)
            self.pending, self.unheard = None, word
            self.verdict = None if word == "continue" else word

    async def stop(self):
        await self.robot.tell("stop")
        self.stopped = True

    async def clear(self):
        with self.works_if(self.stopped and not self.aborted):
            await self.robot.tell("clear_stop")
            self.stopped = False

    async def enable(self):
        await self.robot.tell("enable_motion")
        self.enabled = True

    async def abort(self):
        await self.robot.tell("abort")
        if not (self.finished or self.aborted):
            self.aborted = self.stopped = True
            self.pending, self.verdict, self.unheard = None, "abort", None

    async def finish(self):
        with self.works_if(self.verdict and not self.finished):
            reply = await self.robot.data("finish", status="success", summary="So I say.")
            assert reply["success"] == (self.verdict == "success")
            self.finished = True

    async def overreach(self):
        """The agent tries one of the operator's tools, on its own server and on the operator's."""
        tool = self.random.choice(OPERATOR_TOOLS)
        arguments = {"request_id": self.ids[-1], "answer": "success"}
        with pytest.raises(BadInput, match="Unknown tool"):
            await self.robot.data(tool, **arguments)
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
        async with httpx2.AsyncClient(trust_env=False) as web:
            reply = await web.post(
                self.robot.url.replace("/mcp", "/operator/mcp"),
                headers={"Authorization": f"Bearer {self.robot.listener.token}"},
                json=call | {"params": {"name": tool, "arguments": arguments}},
            )
        assert reply.status_code == 401


async def test_no_order_of_actions_breaks_the_rules(twin_env, tmp_path):
    seen, outcomes = Counter(), set()
    for seed in SEEDS:
        simulated, folder = bool(seed % 2), tmp_path / str(seed)
        async with twin(twin_env, folder, simulated=simulated) as robot:
            machine = Machine(robot, twin_env, seed, enabled=simulated)
            for count in range(ACTIONS):
                await machine.step(late=count > 0.7 * ACTIONS)
        assert Run(folder).success == (machine.verdict == "success")
        seen += machine.seen
        outcomes.add(Run(folder).success)
    wanted = ["moved", "kept in the box", "verdict cleared", "move while may_move=False"]
    assert all(seen[name] >= 3 for name in wanted), seen
    assert outcomes == {True, False}
