"""The core: the robot contract, the gate, RPC, geometry and run records."""

__version__ = "0.1.0"
