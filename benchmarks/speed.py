"""`make bench`: our speed beside stock LIBERO's, bare MuJoCo's and the release's, in one run.

Run it on an idle machine, in a clone with its history. It takes about ten minutes on two cores.
"""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from pathlib import Path

from fastmcp import Client
from fastmcp.client.transports import StdioTransport

from benchmarks.release import NOTES, OURS, Checkout, check_out, cold_sweep, shell_call, write_notes
from benchmarks.stock import READY
from rpent.api.client import RobotClient
from rpent.rpc.directory import find_server

SUITE, TASK, SEED = "libero_object_swap", "3", "10"
EPISODE = ["--robot", "libero", "--suite", SUITE, "--task", TASK, "--seed", SEED]
LEFT, RIGHT = [-0.15, -0.125, 0.28], [-0.15, 0.125, 0.28]
REPEATS = 3


def row(measure: str, detail: str, value: float, sign: str, target: float, unit: str) -> None:
    met = value >= target if sign == "≥" else value <= target
    cells = [measure, detail, f"{value:.3g}{unit}", f"{sign} {target:g}{unit}"]
    print(f"| {' | '.join(cells)} | {'met' if met else 'MISSED'} |", flush=True)


def folder_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


@contextlib.asynccontextmanager
async def server(
    folder: Path, *flags: str, checkout: Checkout = OURS
) -> AsyncIterator[RobotClient]:
    """A real `rpent serve` on stdio, as an agent would start it."""
    arguments = [*checkout.arguments, "serve", *EPISODE, *flags, "--output-dir", str(folder)]
    log = folder.with_suffix(".log")
    transport = StdioTransport(
        sys.executable, arguments, checkout.environment, keep_alive=False, log_file=log
    )
    async with Client(transport, init_timeout=60) as mcp:
        yield RobotClient(mcp)


def stock(action_log: Path) -> dict[str, float]:
    """Seconds for a step of each kind, and the median from launch to the first observation."""
    launches = []
    for repeat in range(REPEATS):
        started = time.perf_counter()
        command = [sys.executable, "-m", "benchmarks.stock", SUITE, TASK, SEED, str(action_log)]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as process:
            assert process.stdout is not None
            next(line for line in process.stdout if line.decode().strip() == READY)
            launches.append(time.perf_counter() - started)
            if repeat < REPEATS - 1:
                process.kill()
            lines = process.stdout.read().splitlines()
    return json.loads(lines[-1]) | {"launch": statistics.median(launches)}


async def launch(scratch: Path, baseline: dict[str, float]) -> None:
    """Each repeat has a new scene cache, which its first launch fills and its second reads."""
    times: dict[str, list[float]] = {"a new task": [], "a recent task": []}
    for repeat in range(REPEATS):
        os.environ["RPENT_CACHE_DIR"] = str(scratch / f"cache{repeat}")
        for kind, seconds in times.items():
            started = time.perf_counter()
            async with server(scratch / f"{kind} {repeat}") as robot:
                await robot.call("view_env_state")
                seconds.append(time.perf_counter() - started)
    for kind, seconds in times.items():
        ours, theirs = statistics.median(seconds), baseline["launch"]
        detail = f"{ours:.1f} s against {theirs:.1f} s"
        row(f"Launch to first observation, {kind}", detail, ours / theirs, "≤", 0.5, "x")


async def motion(robot: RobotClient, folder: Path, baseline: dict[str, float]) -> None:
    await robot.call("move_to", {"xyz": LEFT})
    before, times, steps, replies = folder_bytes(folder), [], [], []
    for target in (RIGHT, LEFT) * 5:
        started = time.perf_counter()
        result = await robot.mcp.call_tool_mcp("move_to", {"xyz": target})
        times.append(time.perf_counter() - started)
        steps.append(json.loads(result.content[0].text)["log"]["result"]["steps_used"])
        replies.append(len(result.model_dump_json()))
    ours, theirs = statistics.mean(times), statistics.mean(steps) * baseline["baseline"]
    detail = f"{ours:.2f} s against {theirs:.1f} s, {statistics.mean(steps):.0f} steps"
    row("A 25 cm `move_to` over MCP", detail, theirs / ours, "≥", 8, "x")
    theirs = statistics.mean(steps) * baseline["cameras_off"]
    detail = f"{ours:.2f} s against {theirs:.2f} s"
    print(f"| The same, against stock with cameras off | {detail} | {theirs / ours:.3g}x | | |")
    row("Reply of one motion", "two images and JSON", max(replies) / 1e3, "≤", 300, " kB")
    written = (folder_bytes(folder) - before) / len(times)
    row("Disk for one motion", "frames and logs", written / 1e6, "≤", 1, " MB")


async def endurance(robot: RobotClient) -> None:
    """1,000 calls in rounds of ten: moves with and without images, and readings."""
    times, memory = [], []
    status = Path(f"/proc/{find_server().pid}/statm")
    for _ in range(100):
        started = time.perf_counter()
        for index in range(4):
            nudge = {"xyz": [LEFT[0] + 0.025 * (index % 2), *LEFT[1:]]}
            await robot.call("move_to", nudge, images=index == 3)
        for _ in range(2):
            await robot.call("view_env_state")
            await robot.call("back_project", {"row": 300, "col": 200})
            await robot.call("segment", {"point": [269, 409]})
        times.append((time.perf_counter() - started) / 10)
        memory.append(int(status.read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6)
    for name, values, unit in (
        ("Time per call", [t * 1e3 for t in times], "ms"),
        ("Server memory", memory, "MB"),
    ):
        early, late = statistics.median(values[5:15]), statistics.median(values[-10:])
        detail = f"{late:.0f} {unit} against {early:.0f} {unit}"
        row(
            f"{name} after 1,000 calls, against 100", detail, 100 * (late / early - 1), "≤", 10, "%"
        )


def sweep(folder: Path, workers: int) -> tuple[float, list[dict[str, float]]]:
    """The wall time of a Flash sweep of 80 episodes, and its results with their finishing times."""
    grid = ["--suites", SUITE, "--tasks", "0-3", "--seeds", "10-29", "--workers", str(workers)]
    flash = ["eval", "--robot", "libero", "--planner", "flash"]
    seconds = OURS.timed(*flash, *grid, "--output-dir", folder)
    episodes = []
    for log in folder.rglob("actions.jsonl"):
        events = log.with_name("events.jsonl").read_text().splitlines()
        steps = len(log.read_text().splitlines())
        episodes.append({"began": json.loads(events[0])["time"], "steps": steps})
    return seconds, sorted(episodes, key=lambda episode: episode["began"])


def sweeps(scratch: Path, baseline: dict[str, float]) -> None:
    alone, episodes = sweep(scratch / "one", 1)
    # From one episode's start to the next, so that the reset and the records count too.
    pairs = [(b["began"] - a["began"], a["steps"]) for a, b in itertools.pairwise(episodes)]
    warm = [pair for index, pair in enumerate(pairs, 1) if index % 20]
    ours = statistics.mean(seconds for seconds, _ in warm)
    theirs = statistics.mean(steps for _, steps in warm) * baseline["baseline"]
    detail = f"{ours:.2f} s against {theirs:.1f} s"
    row("A Flash Object episode in a warm sweep", detail, theirs / ours, "≥", 15, "x")
    together, _ = sweep(scratch / "two", 2)
    detail = f"{together:.0f} s against {alone:.0f} s for {len(episodes)} episodes"
    row("A sweep with 2 workers, against 1", detail, alone / together, "≥", 1.7, "x")


async def against_release(scratch: Path) -> None:
    checkouts = {"ours": OURS, "release": check_out(scratch / "release")}
    write_notes(scratch / "memory")
    call, search, cold = {}, {}, {}
    for name, checkout in checkouts.items():
        memory = ["--memory-dir", str(scratch / "memory")]
        async with server(scratch / f"served {name}", *memory, checkout=checkout) as robot:
            await robot.call("view_env_state")
            call[name], times = shell_call(checkout), []
            for query in (
                "bowl",
                "rim grasp",
                "open the drawer",
                "blocked hand",
                "place on",
                "knob",
            ):
                started = time.perf_counter()
                await robot.call("search_memory", {"query": query})
                times.append(time.perf_counter() - started)
            search[name] = statistics.median(times[1:])
        cold[name] = cold_sweep(checkout, scratch / f"cold {name}")
    for measure, seconds, target in (
        ("A Flash sweep of 12 new tasks and 5 seeds", cold, 1.5),
        ("`rpent call view_env_state`", call, 3),
        (f"`search_memory` on {NOTES:,} notes, repeated", search, 20),
    ):
        ours, theirs = seconds["ours"], seconds["release"]
        detail = f"{ours:.3g} s against {theirs:.3g} s"
        row(f"{measure}, against the release", detail, theirs / ours, "≥", target, "x")


async def main(scratch: Path) -> None:
    os.environ["RPENT_STATE_DIR"] = str(scratch / "state")
    os.environ["RPENT_CACHE_DIR"] = ""
    # This also warms the file cache and robosuite's compiled kernels, for both sides.
    solved = scratch / "solved"
    OURS.timed("run", *EPISODE, "--planner", "flash", "--output-dir", solved)
    baseline = stock(solved / "actions.jsonl")
    step = {name: f"{seconds * 1e3:.1f} ms" for name, seconds in baseline.items()}
    print(f"A stock step takes {step['baseline']}, or {step['cameras_off']} with cameras off.")
    print(f"Bare physics takes {step['floor']}, or {step['our_floor']} on our model.\n")
    print("| Measure | Measured | Result | Target | |\n|---|---|---|---|---|")
    detail, ratio = f"{step['ours']} against {step['floor']}", baseline["ours"] / baseline["floor"]
    row("A control step, against bare physics", detail, ratio, "≤", 1.7, "x")
    await launch(scratch, baseline)
    async with server(scratch / "long") as robot:
        await motion(robot, scratch / "long", baseline)
        await endurance(robot)
    sweeps(scratch, baseline)
    await against_release(scratch)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(Path(folder)))
