"""Reads the console's commands. Lines with a slash are the operator's, and act at once."""

from __future__ import annotations

import asyncio
import contextlib
from typing import Any

import numpy as np

from bridges.display import Display
from bridges.operator_console import at_the_keyboard
from bridges.planners.context import PlannerContext, TranscribedClient, Transcript
from bridges.signals import on_ending_signal
from mcp_servers.agent import agent_server
from mcp_servers.listener import Listener
from rpent.episode.gate import Gate
from rpent.errors import BadInput, Fault, RpentError, unknown
from rpent.toolkit import Toolkit
from rpent_apps.consoles.policy.trial import Trial

HELP = {
    "prompt [TEXT]": "show or set what the policy is told",
    "infer": "predict one chunk and save it; nothing moves",
    "step": "predict one chunk and run it",
    "run N": "the same, 1 to 20 times",
    "reset [drop]": "take the arms back to their start; with drop, let go first",
    "help": "show this list; /help shows the operator's, with /stop",
    "quit": "end the run",
}


async def run_console(trial: Trial, toolkit: Toolkit) -> None:
    """Run until the person quits. Meanwhile `rpent operator` and `rpent call` reach the robot."""
    episode, listener = trial.episode, Listener()
    gate = Gate(episode, toolkit.plus(trial.tools))
    server = agent_server(gate, "A person is trying a policy on this robot.")
    transcript = Transcript(episode, Display(spinner=False))
    async with listener.open(server, gate, episode.spec.name) as url:
        talking = asyncio.create_task(
            _talk(trial, PlannerContext(episode, server, url, listener.token, "", transcript))
        )

        def interrupt() -> None:
            episode.interrupt()
            talking.cancel()

        with on_ending_signal(interrupt):
            await asyncio.wait([talking])
            await asyncio.to_thread(episode.close)
    if not talking.cancelled():
        talking.result()


async def _talk(trial: Trial, context: PlannerContext) -> None:
    async with at_the_keyboard(context), context.connect() as robot:
        console = _Console(trial, robot)
        await console.obey("help")
        await console.obey("prompt")
        if not trial.episode.operator.safety().motion_enabled:
            console.say("Motion is disabled until you give /enable.")
        while await context.typed.wait():
            for line in context.typed.take().splitlines():
                if line.lower() in ("quit", "exit"):
                    return
                try:
                    await console.obey(line)
                except BadInput as error:
                    console.say(str(error), "red")


class _Console:
    def __init__(self, trial: Trial, robot: TranscribedClient) -> None:
        self.say = robot.transcript.display.say
        self._trial = trial
        self._robot = robot

    async def obey(self, line: str) -> None:
        word, *rest = line.split(maxsplit=1)
        match word.lower(), *rest:
            case ["prompt", *text]:
                self._trial.instruction = text[0] if text else self._trial.instruction
                self.say(f"The policy is told: {self._trial.instruction}")
            case ["infer"]:
                self._show(await self._call("policy_infer"))
            case ["step"]:
                await self._call("policy_run", chunks=1)
            case ["run", count]:
                await self._call("policy_run", chunks=count)
            case ["reset"] | ["reset", "drop"]:
                await self._call("policy_reset", drop=bool(rest))
            case ["help"]:
                for usage, meaning in HELP.items():
                    self.say(f"{usage:<16}{meaning}")
            case _:
                usages = {usage.split()[0]: usage for usage in HELP}
                if word.lower() in usages:
                    raise BadInput(f"Write: {usages[word.lower()]}")
                raise unknown("command", word, usages)

    async def _call(self, tool: str, **arguments: Any) -> dict[str, Any]:
        """Call a tool. An error is not raised, since the transcript has already shown it."""
        episode, data = self._trial.episode, {}
        was_certain = episode.failure is None
        with contextlib.suppress(RpentError):
            data = (await self._robot.call(tool, arguments)).data
        if data.get("log", {}).get("result", {}).get("stop_reason") == "safety_stop":
            episode.fail(Fault(f"The safety layer stopped the robot. {episode.state.stopped}"))
        if was_certain and episode.failure is not None:
            self.say(
                f"The result is uncertain, so nothing more will move. {episode.failure} "
                "Check the robot, then quit and start again.",
                "red",
            )
        return data

    def _show(self, prediction: dict[str, Any]) -> None:
        if actions := prediction.get("actions"):
            self.say(f"  {len(actions)} actions, saved in {prediction['saved']}", "green")
            for name, action in (("first", actions[0]), ("last", actions[-1])):
                self.say(f"  {name:<6}{np.round(action, 3).tolist()}")
