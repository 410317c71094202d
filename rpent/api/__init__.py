"""The Python API: `rpent.launch`, `rpent.connect`, and the MCP client under them."""
