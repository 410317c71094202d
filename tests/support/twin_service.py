"""The twin's env process, with a rig that logs what it is told and can be made to misbehave."""

import importlib
import time
from dataclasses import replace

from robots._shared.simulation.graphics import select_backend

select_backend()

from benchmarks.twin_truth import ContactTwin, TrueTabletop, TrueTwin  # noqa: E402
from robots._shared.safety.limits import Limits  # noqa: E402
from rpent.errors import Fault  # noqa: E402
from rpent.rpc.program import run_service, service_parser  # noqa: E402


class Probed(ContactTwin):
    camera = None
    """The one whose frames can be made old."""

    def reset(self, seed):
        self.drives, self.holds = [], 0
        self.camera_age_s = self.state_age_s = self.pace_s = 0.0
        self.fails_after = self.hiccups_after = None
        self.heights_when_held = {}
        super().reset(seed)

    def read(self):
        return {arm: replace(r, age_s=self.state_age_s) for arm, r in super().read().items()}

    def drive(self, targets):
        self.drives.append({arm: t.pose.position.tolist() for arm, t in targets.items()})
        time.sleep(self.pace_s)
        super().drive(targets)
        for arm in (arm for arm, target in targets.items() if not target.opening):
            for name in self.held_by(arm):
                self.heights_when_held[name] = self.data.body(name).xipos[2]
        if self.fails_after is not None and len(self.drives) > self.fails_after:
            self.fails_after = None
            raise Fault("The left arm's controller did not confirm the step.")

    def hold(self):
        self.holds += 1

    def camera_ages(self):
        if len(self.drives) == self.hiccups_after:
            self.hiccups_after = None
            return super().camera_ages() | {self.camera: 9.0}
        return super().camera_ages() | {self.camera: self.camera_age_s}


class ProbedTwin(Probed, TrueTwin):
    camera = "base"


class ProbedTabletop(Probed, TrueTabletop):
    camera = "external"


def load(robot):
    server = importlib.import_module(f"robots.{robot}.env_server")
    # Hardware's watchdog of one second would make tests depend on the machine's load.
    file = server.BACKENDS.read(None).model_copy(update={"safety": Limits(watchdog_s=60)})
    rig = (ProbedTabletop if robot == "franka" else ProbedTwin)(file)
    cell = server.TwinCell(rig, file, task_id=1, seed=0)
    backend = cell.backend()

    def begin(task_id, seed, simulated):
        """With `simulated` off, the twin stands in for hardware."""
        rig.simulated = cell._meta["simulated"] = simulated
        cell._meta["explicit_reset_only"] = True
        cell.load(task_id, seed)

    backend.methods |= {"test.begin": begin, **rig.methods()}
    backend.methods |= {"test.switch_task": cell._begin}
    backend.methods["test.heights_when_held"] = lambda: rig.heights_when_held
    backend.immediate |= {
        "test.set": lambda **values: vars(rig).update(values),
        "test.drives": lambda: list(rig.drives),
        "test.undeclare": lambda: cell._meta.pop("explicit_reset_only"),
    }
    return backend


if __name__ == "__main__":
    parser = service_parser(__doc__)
    parser.add_argument("--robot", default="dual_franka")
    flags = parser.parse_args()
    run_service(flags, lambda: load(flags.robot))
