"""The dashboard's operator tools, which watch a robot and write nothing to the run's record."""

from __future__ import annotations

import time
from typing import Any

from mcp_servers.agent import ToolHost
from mcp_servers.heartbeats import POLL_S, Timeout, WatchId, watch
from rpent.api.protocol import HEARTBEAT_TIMEOUT_S
from rpent.arguments import Count
from rpent.episode.caller import Caller
from rpent.episode.context import Context
from rpent.records.frames import jpeg, saved_images
from rpent.tool import Reply, Tool, tool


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

    def keep_watch(
        caller: Caller, watch_id: WatchId | None = None, timeout_s: Timeout = HEARTBEAT_TIMEOUT_S
    ) -> dict[str, Any]:
        """Like attend, but for all episodes to come, and your client's going only stops the robot.

        It does not if someone else is still keeping watch.

        Args:
            watch_id: An id of your own. With one, the robot stops unless you call heartbeat.
            timeout_s: The longest gap between two heartbeats.
        """
        with watch(watch_id, timeout_s) as current:
            while not caller.stop_reason:
                if (episode := host.episode) is None:
                    time.sleep(POLL_S)
                    continue
                current.keep(
                    episode.operator, lambda: caller.stop_reason or host.episode is not episode
                )
        if (episode := host.episode) is not None:
            episode.operator.stop_unattended()
        return {}

    return Tool(keep_watch, "writes")
