"""The code that robots share: arm models, simulation, drivers, safety, calibration and tools."""
