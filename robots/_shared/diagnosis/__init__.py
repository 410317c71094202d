"""Why a simulated episode failed, from a replay in which the objects' true poses are read.

Only verify services and benchmarks import this. Nothing of it reaches a tool or a planner.
"""
