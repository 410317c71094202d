"""Drives LIBERO's hand from the objects' true poses, so that a test needs no skill."""

import numpy as np

CARRYING_HEIGHT = 0.32


class TrueHand:
    def __init__(self, scene):
        self.scene, self.actions, self.grip = scene, [], -1.0
        self.tip = scene.data.site("gripper0_grip_site")

    def position(self, name):
        return self.scene.data.body(f"{name}_main").xpos.copy()

    def step(self, lead=(0, 0, 0), times=1):
        for _ in range(times):
            self.actions.append([*np.clip(lead, -1, 1).tolist(), 0.0, 0.0, 0.0, self.grip])
            self.scene.step(np.array(self.actions[-1]))
        return self

    def go(self, x, y, z):
        for _ in range(40):
            if np.linalg.norm(way := np.array([x, y, z]) - self.tip.xpos) > 0.006:
                self.step(way / 0.03)
        return self

    def lower(self, drop):
        return self.go(*self.tip.xpos[:2], self.tip.xpos[2] - drop)

    def pick(self, name):
        x, y, z = self.position(name)
        self.go(x, y, 0.22).go(x, y, z + 0.025)
        self.grip = 1.0
        return self.step(times=10).go(x, y, CARRYING_HEIGHT)

    def carry_over(self, name, ahead=0.0):
        x, y, _ = self.position(name)
        return self.go(x + ahead, y, CARRYING_HEIGHT)

    def let_go(self):
        self.grip = -1.0
        return self.step(times=20)

    def topple(self, name):
        """Push its top towards the robot, with shut fingers."""
        x, y, _ = self.position(name)
        self.grip = 1.0
        self.go(x + 0.07, y, 0.22).go(x + 0.07, y, 0.11).go(x - 0.06, y, 0.11)
        self.grip = -1.0
        return self.go(x - 0.06, y, 0.25)
