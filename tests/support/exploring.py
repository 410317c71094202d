"""Whole explorations in this process. The agent, and the operator beside it, are a coroutine."""

import json
from dataclasses import dataclass

from bridges import planners
from bridges.planners.flags import PlannerFlags
from rpent.api.client import connected
from rpent.errors import RpentError
from rpent.memory.folder import Memory
from rpent_apps.exploration.flags import ExploreFlags
from rpent_apps.exploration.loop import explore
from tests.support.memory import lesson, published
from tests.support.twin import Overseen


@dataclass
class Explorer(Overseen):
    prompt: str = ""

    async def write(self, name="rim.md", text=None):
        inbox = Memory(self.episode.memory_dir).inbox(self.episode.run.tag)
        return await self.data("write_text_file", path=str(inbox / name), content=text or lesson())

    async def ask_for_reset(self):
        waiting = await self.data("request_scene_reset", reason="A fresh start.", wait_s=0)
        assert waiting["status"] == "still waiting"
        return waiting["request_id"]

    async def confirm_reset(self, note=""):
        request_id = await self.ask_for_reset()
        await self.tell("answer_request", request_id=request_id, answer="done", note=note)

    async def reset_scene(self, note=""):
        await self.confirm_reset(note)
        return await self.result("request_scene_reset", reason="A fresh start.")


class Lab:
    """A memory, and explorations that use it. An agent's failed assertion fails the test."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.memory, self._monkeypatch = folder, folder / "memory", monkeypatch
        self._count = 0

    def explore(self, robot, options, *agents, **settings):
        """One agent for each session."""
        planner, real = _Agents(list(agents)), planners.prepare
        self._monkeypatch.setattr(
            planners, "prepare", lambda f, *a: planner if f.planner == "api" else real(f, *a)
        )
        self._count += 1
        flags = PlannerFlags(explore=True, memory_dir=self.memory)
        chosen = ExploreFlags(**{"explore_sessions": len(agents), "trial_seeds": "11"} | settings)
        result = explore(robot, options, flags, chosen, self.folder / f"run{self._count}")
        if planner.failure is not None:
            raise planner.failure
        return result

    def published(self):
        return published(self.memory)


def recipe_of(result):
    (path,) = result.exploration.folder.glob("*_recipe.jsonl")
    return [json.loads(line) for line in path.read_text().splitlines()]


class _Agents:
    def __init__(self, agents):
        self._agents, self.failure = agents, None

    async def run(self, handover):
        url = handover.url
        async with connected(url) as agent, connected(url, operator=True) as operator:
            explorer = Explorer(handover.episode, agent, operator, url, None, handover.prompt)
            try:
                await self._agents.pop(0)(explorer)
            except Exception as error:
                if not (isinstance(error, RpentError) and "on purpose" in str(error)):
                    self.failure = error
                raise
