"""The version of the distribution, and the packages in it."""

__version__ = "0.1.0"
PACKAGES = ("rpent", "prompts", "skills", "robots", "mcp_servers", "bridges", "rpent_apps")
