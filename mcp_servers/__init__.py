"""The MCP servers. They know the robot contract, and no particular robot."""

import os

from rpent.api.protocol import AGENT_PATH, ERROR_KEY, IMAGES_KEY, OPERATOR_PATH

__all__ = ["AGENT_PATH", "ERROR_KEY", "IMAGES_KEY", "OPERATOR_PATH", "SERVER_NAME"]

os.environ.setdefault("FASTMCP_CHECK_FOR_UPDATES", "off")
os.environ.setdefault("FASTMCP_LOG_LEVEL", "WARNING")

SERVER_NAME = "rpent"
