"""Runs a search by words on an episode's scene, with its SigLIP service."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rpent.episode.context import Context
from rpent.errors import Refused
from rpent.geometry.vectors import Array
from skills.models.siglip import SiglipClient
from skills.models.vision import SIGLIP
from skills.perception.scene.model import Scene
from skills.perception.scene.target import Target
from skills.perception.scene.thing import Thing
from skills.perception.scene.view import View
from skills.perception.words.description import describe
from skills.perception.words.grounding import Grounder, NotFound, Use
from skills.perception.words.likeness import Likeness
from skills.perception.words.naming import Namer


@dataclass(frozen=True)
class Attempt:
    """What a search has found from the views so far, and where a closer look may help."""

    targets: list[Target]
    failure: NotFound | None
    doubtful: list[Thing]
    unexplored: list[Thing]
    sure: bool


class Search:
    """A search for one phrase. The pictures of the episode's own scene are kept for the next."""

    def __init__(
        self,
        context: Context,
        scene: Scene,
        phrase: str,
        use: Use | None = None,
        other_than: Collection[int] = (),
    ) -> None:
        self._context, self.scene, self.phrase = context, scene, phrase
        self._use, self._other_than = use, other_than
        kept = context.episode.scratch
        if kept.get("likeness", [None])[0] is not scene:
            kept["likeness"] = scene, Likeness()
        self.likeness: Likeness = kept["likeness"][1]

    def attempt(self) -> Attempt:
        wanted = describe(self.phrase)
        for view in self.scene.space.views * bool(wanted.name or wanted.relations):
            self.picture([t for t in self.scene.things if not self.likeness.side_px(t)], view)
        namer = Namer(self.scene, self.likeness, self._embed)
        grounder = Grounder(self.scene, namer, self._other_than)
        targets, failure = [], None
        try:
            targets = grounder.find(wanted, self._use)
        except NotFound as error:
            failure = error
        sure = not (failure or grounder.weak)
        return Attempt(targets, failure, grounder.doubtful, grounder.unexplored, sure)

    def picture(self, things: Sequence[Thing], view: View, aimed_at: int = 0) -> None:
        self.likeness.add(self._embed, things, view, aimed_at)

    def refusal(self, failure: NotFound) -> Refused:
        """The failure with the phrase, and with words by which a caller can choose a candidate."""
        known = {part.id: (part.kind, part.position) for _, part in self.scene.all_parts()}
        for thing in self.scene.things:
            size = " by ".join(f"{100 * side:.0f}" for side in (*thing.footprint[1], thing.height))
            known[thing.id] = f"{thing.colour}, {size} cm", thing.position
        listed = "; ".join(
            f"id {id} ({known[id][0]}, at {known[id][1].round(2).tolist()})"
            for id in failure.candidates
        )
        reason = f"{self.phrase!r} is {failure.problem}. {failure}"
        return Refused(reason + f" Candidates: {listed}." * bool(listed))

    def _embed(self, pictures: Sequence[NDArray[np.uint8]], texts: Sequence[str]) -> Array:
        return self._context.use_model(
            SIGLIP.name, lambda siglip: SiglipClient.embed(siglip, pictures, texts)
        )
