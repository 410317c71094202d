"""The MCP servers. They know the robot contract, and no particular robot."""

import os

os.environ.setdefault("FASTMCP_CHECK_FOR_UPDATES", "off")
os.environ.setdefault("FASTMCP_LOG_LEVEL", "WARNING")

SERVER_NAME = "rpent"
AGENT_PATH, OPERATOR_PATH = "/mcp", "/operator/mcp"
IMAGES_KEY = "rpent/images"
"""In a request's `_meta`: false asks for a result with no images, so nothing is rendered."""
ERROR_KEY = "rpent/error"
"""In an error result's `_meta`: "bad_input", "refused" or "fault"."""
