"""Makes RLinf fit to run beside other work. With this folder on PYTHONPATH, every Python loads it.

Importing RLinf's real-world package kills every roscore, and its controller locks memory and takes
real-time priority. Both are switched off, and franky is told to do without a real-time kernel.
Our own timeouts are lengthened, since thirty processes may share two cores here.
"""

import functools
import sys
from importlib.machinery import PathFinder


def _spare_other_processes(module):
    assert module.RealWorldEnv.realworld_setup
    module.RealWorldEnv.realworld_setup = staticmethod(lambda: None)


def _stay_ordinary(module):
    assert module.FrankyController._apply_rt_hardening
    module.FrankyController._apply_rt_hardening = lambda _: None


def _need_no_real_time(module):
    module.Robot = functools.partial(module.Robot, realtime_config=module.RealtimeConfig.Ignore)


def _patient(name):
    return lambda module: setattr(module, name, 10 * getattr(module, name))


def _patient_with_steps(module):
    module.RobotInfo.__init__ = functools.partialmethod(
        module.RobotInfo.__init__, step_timeout_s=70
    )


_PATCHES = {
    "rlinf.envs.realworld.realworld_env": _spare_other_processes,
    "rlinf.envs.realworld.franka.franky_controller": _stay_ordinary,
    "franky": _need_no_real_time,
    "rpent.robot": _patient_with_steps,
    "robots._shared.safety.guard": _patient("_LONGEST_BRAKING_S"),
    "rpent.rpc.service": _patient("STARTUP_TIMEOUT_S"),
    "robots._shared.drivers.link": _patient("_REPLY_MARGIN_S"),
    "robots._shared.drivers.franky_rig": _patient("_LONGEST_STEP_S"),
    "robots._shared.drivers.robotiq": _patient("_REPLY_TIMEOUT_S"),
    "robots.dual_franka.rlinf.env": _patient("_STARTUP_TIMEOUT_S"),
    "robots.dual_franka.rlinf.rig": _patient("_STEP_TIMEOUT_S"),
}


class _Patcher:
    def find_spec(self, name, path=None, target=None):
        spec = PathFinder.find_spec(name, path) if name in _PATCHES else None
        if spec is not None:
            run = spec.loader.exec_module
            spec.loader.exec_module = lambda module: (run(module), _PATCHES[name](module))
        return spec


sys.meta_path.insert(0, _Patcher())
