"""The robot file, which describes a cell's arms, cameras and limits."""
