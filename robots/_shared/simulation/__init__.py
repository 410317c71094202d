"""MuJoCo and robosuite: rendering, cameras, link boxes and stepping."""
