"""franky-sim's arms of a robot as a service, with the faults that franky-sim lacks.

Start it only in a network namespace: its ports are fixed, and its UDP sockets take every address.
"""

import queue
import select
import threading
import time

import numpy as np
from franky_sim import FR3_URDF, simulation_server
from franky_sim import franka_robot_protocol as protocol
from franky_sim.base_simulator import BaseRobot, FiniteDifferenceTracker
from franky_sim.franka_robot_server import FrankaRobotServer
from franky_sim.mujoco_simulator import MUJOCO_DEFAULT_KP, MUJOCO_DEFAULT_KV, MujocoSimulator

from rpent.registry import load_robot
from rpent.rpc.program import Backend, run_service, service_parser

IPS = {"left": "127.0.0.2", "right": "127.0.0.3", "franka": "127.0.0.2"}
_CARTESIAN_REFLEX = tuple(index == 7 for index in range(41))
# With its own gains an arm takes half a second to settle, and simulated seconds are dear.
# Its wrist's damping is too high for its time step, and makes the last joint chatter for ever.
_SOFTER_WRIST = np.array([1, 1, 1, 1, 0.5, 0.5, 0.5])
_GAINS = {"kp": 3 * _SOFTER_WRIST * MUJOCO_DEFAULT_KP, "kv": _SOFTER_WRIST * MUJOCO_DEFAULT_KV}
_IDLE_PAUSE_S = 0.004


class FaultyServer(FrankaRobotServer):
    in_reflex = link_cut = False
    command_wait_s = 0.05

    @property
    def robot_state(self):
        state = super().robot_state
        if not self.in_reflex:
            return state
        mode = protocol.RobotMode.kReflex
        return state.replace(
            robot_mode=mode, errors=_CARTESIAN_REFLEX, reflex_reason=_CARTESIAN_REFLEX
        )

    def reflex(self):
        self.in_reflex, motion = True, self.current_motion_id
        self.stop_motion(send_preemption_signal=False)
        self.reset_current_motion_id()
        aborted = protocol.RobotCommand.kMove, motion, protocol.MoveStatus.kReflexAborted
        protocol.BaseCommand.send_response(self._tcp_socket, *aborted)

    def cut_link(self):
        """As a real arm does, it stops when commands no longer come."""
        self.link_cut = True
        self.stop_motion(send_preemption_signal=False)
        self.reset_current_motion_id()

    def guide(self):
        """Someone turns the arm about its base."""
        self._FrankaRobotServer__holding_q = self.robot.inner_state.q + 0.06 * np.eye(7)[0]

    def jam_fingers(self):
        self.robot.set_hand_goal = lambda *_: None

    def mend(self):
        vars(self.robot).pop("set_hand_goal", None)
        if self.link_cut:
            self.link_cut = False
            self.reset_state()
            self.gripper_server.reset_state()

    def process_commands(self):
        if self.link_cut:
            self._post_process_commands()
            return
        if self.current_motion_id:
            # Simulated time waits for the driver, however loaded the machine is.
            select.select([self._FrankaServer__udp_socket], [], [], self.command_wait_s)
        super().process_commands()

    def send_state(self):
        if not self.link_cut:
            super().send_state()

    def position(self):
        return self.robot.kinematics(self.robot.inner_state.q).translation

    def sample(self):
        """Where the hand is, where it is commanded, and the commanded joints."""
        state = self.robot.state
        commanded = self.robot.kinematics(np.array(state.q_d)).translation
        return [*self.position(), *commanded, *state.q_d]

    def busy(self):
        return self.current_motion_id or self.gripper_server._pending_command_id is not None


def _recover(command, server):
    server.in_reflex = False
    command.reply(protocol.AutomaticErrorRecoveryStatus.kSuccess)


def _be_exact():
    """Wait longer for each command, and give commanded speeds unfiltered, as a real arm does.

    franky starts each motion from those speeds, and franky-sim's lag by 20 ms.
    """
    FaultyServer.command_wait_s = 0.5  # franky gives up on a link after 1 s.
    update = FiniteDifferenceTracker.update

    def unfiltered(tracker, *args):
        tracker._alpha = 0.0
        return update(tracker, *args)

    FiniteDifferenceTracker.update = unfiltered


class Arms:
    def __init__(self, robot):
        # franky-sim returns a shared buffer, and so reports the commanded pose as the measured.
        shared = BaseRobot.kinematics
        BaseRobot.kinematics = lambda robot, joints: shared(robot, joints).copy()
        protocol.AutomaticErrorRecoveryCommand.handle = _recover
        simulation_server.FrankaRobotServer = FaultyServer
        file, world = (
            load_robot(robot).get_env_spec().options.backends.read(None),
            MujocoSimulator(),
        )
        self._bases = file.bases()
        for arm in self._bases:
            world.add_robot(file.rest()[arm], 0.08, position=self._bases[arm].position, **_GAINS)
        world.init()
        self._loop = simulation_server.SimulationServer(world, [IPS[arm] for arm in self._bases])
        self._loop.init()
        self._servers = dict(zip(self._bases, self._loop.robot_servers, strict=True))
        self._jobs, self._trap, self._trace = queue.SimpleQueue(), None, None
        threading.Thread(target=self._run, daemon=True).start()

    def between_ticks(self, function):
        def call(*args):
            result = queue.SimpleQueue()
            self._jobs.put(lambda: result.put(function(*args)))
            return result.get()

        return call

    def truth(self):
        """Each arm as the physics has it, in the world frame."""
        return {
            arm: {
                "position": self._bases[arm].to_world(server.position()),
                "in_motion": bool(server.current_motion_id),
                "opening": server.robot.hand_width,
            }
            for arm, server in self._servers.items()
        }

    def inject(self, arm, fault, after_m=None):
        """Call that method of the arm's server: now, or once its hand has come so far."""
        server = self._servers[arm]
        if after_m is None:
            getattr(server, fault)()
        else:
            self._trap = server, fault, server.position(), after_m

    def record(self):
        """Begin a record of the first arm at every millisecond, and return the last record."""
        trace, self._trace = self._trace, []
        return np.array(trace or [])

    def call_itself(self, name):
        """Send this as the robot's name in the URDF from now on."""
        protocol.FR3_URDF = FR3_URDF.replace('<robot name="fr3"', f'<robot name="{name}"')

    def _run(self):
        while True:
            while not self._jobs.empty():
                self._jobs.get()()
            if self._trap:
                server, fault, start, after_m = self._trap
                if np.linalg.norm(server.position() - start) > after_m:
                    self._trap = getattr(server, fault)()
            self._loop.run_once()
            if self._trace is not None:
                self._trace.append(self._loop.robot_servers[0].sample())
            if not any(server.busy() for server in self._servers.values()):
                time.sleep(_IDLE_PAUSE_S)


def load(robot):
    arms = Arms(robot)
    calls = (arms.truth, arms.inject, arms.record, arms.call_itself)
    return Backend({f"sim.{call.__name__}": arms.between_ticks(call) for call in calls})


if __name__ == "__main__":
    parser = service_parser(__doc__)
    parser.add_argument("--robot", default="dual_franka")
    parser.add_argument("--exact", action="store_true")
    flags = parser.parse_args()
    if flags.exact:
        _be_exact()
    run_service(flags, lambda: load(flags.robot))
