"""How well chat models read sentences: `python -m benchmarks.sentences HUB_ID [HUB_ID ...]`."""

from __future__ import annotations

import argparse
import statistics
import time
from pathlib import Path

from bridges.local.clauses import messages, pattern, read_clauses
from bridges.local.goals import Goal, NotUnderstood, goals_of
from skills.models.download import downloaded
from skills.models.language_model import LanguageModel
from skills.perception.words.description import describe


def labelled(group: str) -> dict[str, str]:
    """Each sentence of a group, and its steps."""
    text = Path(__file__).with_suffix(".txt").read_text(encoding="utf-8")
    lines = text.partition(f"[{group}]\n")[2].partition("\n\n")[0].splitlines()
    return {line.partition(" => ")[0]: line.partition(" => ")[2] for line in lines}


def goals_in(steps: str, sentence: str) -> list[Goal]:
    try:
        return goals_of(read_clauses(steps.replace("; ", "\n")), sentence)
    except NotUnderstood:
        return []


def agree(found: Goal, wanted: Goal) -> bool:
    """With "to", `place` chooses between in and on."""
    relations = {found.relation, wanted.relation}
    alike = len(relations) == 1 or relations in ({"on", "on_top"}, {"to", "on"}, {"to", "in"})
    names = [
        [describe(name or "") for name in (each.thing, each.place)] for each in (found, wanted)
    ]
    return found.verb == wanted.verb and alike and names[0] == names[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--group", choices=["development", "scoring"], default="scoring")
    flags = parser.parse_args()
    for name in flags.models:
        model, right, seconds = LanguageModel(downloaded(name, "a model")), 0, []
        for sentence, steps in labelled(flags.group).items():
            started = time.monotonic()
            reply = model.reply(tuple(messages(sentence)), pattern(sentence))
            seconds.append(time.monotonic() - started)
            found, wanted = goals_in(reply, sentence), goals_in(steps, sentence)
            if len(found) == len(wanted) and all(map(agree, found, wanted)):
                right += 1
            else:
                print(f"  {sentence!r} became: {'; '.join(map(str, found)) or 'nothing'}")
        typical = statistics.median(seconds)
        print(
            f"{name}: {right} of {len(seconds)}, {typical:.1f} s each, the first {seconds[0]:.0f} s"
        )


if __name__ == "__main__":
    main()
