"""What a 30-turn LIBERO episode is billed for its input, by each provider's rules for its cache.

    python -m benchmarks.billed_tokens [--source CHECKOUT] [--model M ...] [-- FLAGS OF RPENT RUN]

The model is scripted, and thinks 200 tokens a turn. It looks once, then moves the hand 28 times,
and each result has two images. `--source` runs another checkout's loop against the same endpoint.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from bridges.llm.catalog import cost_usd
from bridges.llm.scripted.meter import request_blocks
from bridges.llm.scripted.script import unmarked
from bridges.llm.scripted_model import ScriptedModel, ScriptedReply

MODELS = ["anthropic:claude-opus-5-5", "openai:gpt-5.5", "openai-chat:deepseek-v4"]
TASK = ["--robot", "libero", "--suite", "libero_object_swap", "--task", "3", "--seed", "10"]
CALLS = [
    ("view_env_state", {}),
    *(("move_to", {"xyz": [-0.1, 0.02 * (turn % 3), 0.25]}) for turn in range(28)),
    ("finish", {"status": "failure", "summary": "Only the tokens were counted."}),
]


def measure(model: str, source: Path, flags: list[str]) -> None:
    script = [ScriptedReply(calls=[call], thinking_tokens=200) for call in CALLS]
    with ScriptedModel(*script, metered=True) as endpoint, tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "bridges.cli", "run", *TASK, "--model", model, *flags]
        command += ["--base-url", f"{endpoint.url}/v1", "--output-dir", folder]
        env = {name: value for name, value in os.environ.items() if not name.endswith("_API_KEY")}
        subprocess.run(command, cwd=source, env=env | {"PYTHONPATH": "."}, capture_output=True)
    blocks = [unmarked(list(request_blocks(each))) for each in endpoint.requests]
    extending = sum(new[: len(old)] == old for old, new in itertools.pairwise(blocks))
    read, cached = (
        sum(getattr(each, key) for each in endpoint.billed) for key in ("read", "cached")
    )
    costs = [
        cost_usd(model.partition(":")[2], t.read - t.cached - t.written, t.cached, t.written, 0)
        for t in endpoint.billed
    ]
    dollars = "unknown" if None in costs else f"${sum(costs):.2f}"
    print(
        f"{model}: {len(blocks)} requests, {extending} extend the last, "
        f"{len(endpoint.rejected)} rejected. Input: {read - cached:,} tokens at full price or "
        f"more, {cached:,} from the cache, cost {dollars}.",
        *endpoint.rejected[:1],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", type=Path, default=Path(__file__).parents[1])
    parser.add_argument("--model", action="append")
    parser.add_argument("flags", nargs="*")
    arguments = parser.parse_args()
    for each in arguments.model or MODELS:
        measure(each, arguments.source, arguments.flags)
