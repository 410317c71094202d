"""A running episode: its processes, the gate for every call, and the tools of every robot."""
