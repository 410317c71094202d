"""The agent as an XPolicyLab policy. Nothing outside this package knows XPolicyLab's formats."""

FORMAT_VERSION = 1
