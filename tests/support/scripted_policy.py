"""A policy server, in a process of its own, whose replies the test writes."""

import contextlib
import os
import threading

from rpent.rpc.program import Backend, run_service, service_parser
from rpent.rpc.service import Service
from skills.models.contract import DUAL_FRANKA, LIBERO


class Script:
    """A reply is a chunk, "die", "raise", or "hang", which answers with the next once released."""

    def __init__(self):
        self.declares = {}
        self.released = threading.Event()
        self.write([])

    def write(self, replies, declares=None):
        self.replies, self.seen, self.resets = list(replies), [], 0
        if declares is not None:
            self.declares.clear()
            self.declares.update(declares)
        self.released.set()
        self.released = threading.Event()

    def predict(self, observation, options):
        released, replies = self.released, self.replies
        self.seen.append(observation)
        reply = replies.pop(0) if len(replies) > 1 else replies[0]
        word = reply if isinstance(reply, str) else None
        if word == "die":
            os._exit(9)
        if word == "raise":
            raise RuntimeError("CUDA out of memory")
        if word == "hang":
            released.wait()
            return replies.pop(0)
        return reply

    def reset(self):
        self.resets += 1


class ScriptedPolicy:
    """The test's side. The server has no token, like a server started by hand."""

    def __init__(self, log):
        self.service = Service("vla", __name__, ["--open"], log)
        self.rpc = self.service.connect()
        self.address = str(self.rpc.endpoint)

    def write(self, *replies, declares=None):
        """The last reply is repeated."""
        self.rpc.call("test.write", replies, declares or {})

    def seen(self):
        return self.rpc.call("test.seen")

    def release(self):
        self.rpc.call("test.release")


@contextlib.contextmanager
def scripted_policy(log):
    policy = ScriptedPolicy(log)
    try:
        yield policy
    finally:
        policy.service.stop()


def main():
    parser = service_parser(__doc__)
    parser.add_argument("--open", action="store_true")
    parser.add_argument("--embodiment")
    parser.add_argument("--model-path")
    flags = parser.parse_args()
    if flags.open:
        input()
        flags.token_stdin = False
    script = Script()
    if flags.embodiment:
        contract = {"libero": LIBERO, "dual_franka": DUAL_FRANKA}[flags.embodiment]
        script.write([[[0.0] * contract.action_dim]], contract.declaration())
    else:
        script.declares["model"] = "vla"
    immediate = {
        "test.write": script.write,
        "test.seen": lambda: list(script.seen),
        "test.release": lambda: script.released.set(),
        "test.resets": lambda: script.resets,
        "test.about": lambda: {"pid": os.getpid(), **vars(flags)},
    }
    methods = {"vla.predict": script.predict, "vla.reset": script.reset}
    run_service(flags, lambda: Backend(methods, immediate, declares=script.declares))


if __name__ == "__main__":
    main()
