"""The local planner: open models on this machine carry out the instruction, with no plan."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rpent.errors import BadInput, missing_extra
from rpent.spec import EnvSpec, RobotOptions
from rpent.toolkit import Toolkit
from skills.models.download import downloaded
from skills.models.options import WordsOptions
from skills.models.vision import LANGUAGE, SIGLIP

if TYPE_CHECKING:
    from bridges.llm.api_models import ApiModel
    from bridges.local.goals import Goal
    from bridges.planners.context import PlannerContext
    from bridges.planners.flags import PlannerFlags
    from rpent.episode.episode import Episode


@dataclass
class Local:
    """The planner that reads the sentence, finds what it names, and calls a tool for each goal."""

    flags: PlannerFlags
    endpoint: ApiModel | None
    """The model that reads the sentence, if not the language service."""

    async def run(self, handover: PlannerContext) -> None:
        from bridges.local.loop import TRIES, Ended, Failed, LocalLoop

        episode, transcript = handover.episode, handover.transcript
        async with handover.connect() as robot:
            try:
                goals = await self._goals(handover)
                # On real arms a failed step is not retried, since the operator would not expect
                # that.
                tries = TRIES if episode.options.simulated() else 1
                await LocalLoop(robot, episode.info.arms, tries).run(goals)
            except Ended:
                return
            except Failed as failure:
                transcript.stats["gave_up"] = failure.cause
                raise
            if episode.spec.judged_by_operator:
                await robot.await_verdict("Every step is done. Is the task done?")
                if episode.operator.verdict is None:
                    return
            await robot.call("finish", _claim(episode, goals))

    async def _goals(self, handover: PlannerContext) -> list[Goal]:
        from bridges.local.clauses import MAX_WORDS, read_clauses
        from bridges.local.goals import NotUnderstood, goals_of
        from bridges.local.loop import Failed
        from bridges.local.reading import read_at, read_here

        episode, transcript = handover.episode, handover.transcript
        sentence = episode.info.task_language
        if len(sentence.split()) > MAX_WORDS:
            raise Failed("words", f"Give --instruction in at most {MAX_WORDS} words.")
        transcript.display.busy("reading the instruction")
        transcript.model = self.flags.model or getattr(episode.options, "language_model_path", None)
        reply, _ = await asyncio.gather(
            read_here(episode.models, sentence)
            if self.endpoint is None
            else read_at(self.endpoint, self.flags, sentence),
            asyncio.to_thread(episode.models.use, SIGLIP.name, lambda started: None),
        )
        try:
            goals = goals_of(read_clauses(reply), sentence)
        except NotUnderstood as problem:
            raise Failed("words", f"{sentence!r} was not understood. {problem}") from None
        transcript.text("assistant", f"Goals: {'; '.join(map(str, goals))}.")
        return goals


def _claim(episode: Episode, goals: list[Goal]) -> dict[str, str]:
    """The arguments of `finish`: success, unless there is evidence of failure.

    That is the operator's verdict, or an episode that still runs although meeting the task's goal
    would have ended it.
    """
    spec, options, steps = episode.spec, episode.options, "; ".join(map(str, goals))
    if spec.judged_by_operator:
        failed = episode.operator.verdict != "success"
    else:
        failed = options.ends_when_solved() and not (options.own_instruction or spec.hides_success)
    if failed:
        return {"status": "failure", "summary": f"It looked done, and was not: {steps}."}
    return {"status": "success", "summary": f"Done: {steps}."}


def prepare(flags: PlannerFlags, spec: EnvSpec, options: RobotOptions, toolkit: Toolkit) -> Local:
    if not isinstance(options, WordsOptions):
        raise BadInput(f"--planner local needs depth cameras, which the {spec.name} robot lacks.")
    sources = {source.name: source for source in options.models()}
    for service in (SIGLIP, LANGUAGE)[: 1 if flags.model else 2]:
        path, flag = getattr(options, f"{service.name}_model_path"), f"--{service.name}-model-path"
        if service.name not in sources:
            if path:
                raise missing_extra("words", "--planner local")
            raise BadInput(f"--planner local needs a model: {flag} or its variable is empty.")
        if not (sources[service.name].endpoint or sources[service.name].python):
            downloaded(path, flag)
    return Local(flags, _endpoint(flags) if flags.model else None)


def _endpoint(flags: PlannerFlags) -> ApiModel:
    if not str(flags.model).startswith(("openai:", "openai-chat:")):
        raise BadInput(
            "--planner local takes --model openai-chat:NAME for an OpenAI-compatible endpoint, or "
            "--language-model-path for a checkpoint to run here."
        )
    try:
        from bridges.llm.api_models import api_model
    except ModuleNotFoundError as error:
        raise missing_extra("api", "--planner local with --model") from error
    return api_model(flags)
