"""What the robots of one and of two Franka arms share: flags, env process, doctor and tools."""
