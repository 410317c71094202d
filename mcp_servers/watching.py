"""The dashboard's operator tools, which watch a robot and write nothing to the run's record."""

from __future__ import annotations

import contextlib
import time
from typing import Any

from mcp_servers.agent import ToolHost
from rpent.arguments import Count
from rpent.episode.caller import Caller
from rpent.episode.context import Context
from rpent.records.frames import jpeg, saved_images
from rpent.tool import Reply, Tool, tool

_POLL_S = 0.05


@tool()
def view_cameras(context: Context, step: Count | None = None) -> Reply:
    """Show what the cameras see now, without recording it. `cameras` names the images.

    A camera that has no fresh frame is left out, and so are all while real arms move.

    Args:
        step: Show the images that were recorded at this step instead.
    """
    episode = context.episode
    images: dict[str, bytes] = {}
    if episode.started and step is not None:
        index = episode.observations.index(step)
        paths = saved_images(episode.run.folder, index, episode.info.cameras)
        images = {name: path.read_bytes() for name, path in paths.items()}
    elif episode.started and episode.failure is None and not episode.closed:
        frames = episode.robot.preview(episode.info.cameras, guarded=episode.info.guarded)
        images = {name: jpeg(frame.rgb) for name, frame in frames.items()}
    return Reply({"cameras": list(images)}, list(images.values()))


def watch_over(host: ToolHost) -> Tool:
    """Make the `keep_watch` tool. It outlasts an episode, so it takes a caller and no context."""

    def keep_watch(caller: Caller) -> dict[str, Any]:
        """Like attend, but for all episodes to come, and your client's going only stops the robot.

        It does not if someone else is still keeping watch.
        """
        while not caller.stop_reason:
            episode = host.episode
            with episode.operator.attending() if episode else contextlib.nullcontext():
                while host.episode is episode and not caller.stop_reason:
                    time.sleep(_POLL_S)
        if (episode := host.episode) is not None:
            episode.operator.stop_unattended()
        return {}

    return Tool(keep_watch, "writes")
