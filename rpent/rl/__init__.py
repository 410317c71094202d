"""What an env, an RL library and a robot must agree on. Importing any of it loads no torch."""
