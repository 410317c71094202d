"""A policy server, in a process of its own, whose replies the test writes."""

import contextlib
import os
import threading

from rpent.rpc.program import Backend, run_service, service_parser
from rpent.rpc.service import Service
from skills.models.contract import DUAL_FRANKA, LIBERO


class Replies:
    """A reply is a chunk, "die", "raise", or "hang", which answers with the next once released."""

    def __init__(self):
        self.waiting, self.released = [], threading.Event()

    def write(self, replies):
        """The last is repeated. A call that hangs is let go."""
        self.waiting = list(replies)
        self.release()
        self.released = threading.Event()

    def release(self):
        self.released.set()

    def take(self, seen, request):
        """Add `request` to `seen`, for which the test may be waiting, and answer it."""
        released, replies = self.released, self.waiting
        seen.append(request)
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


class Script:
    def __init__(self):
        self.declares, self.replies = {}, Replies()
        self.write([])

    def write(self, replies, declares=None):
        self.seen, self.resets = [], 0
        if declares is not None:
            self.declares.clear()
            self.declares.update(declares)
        self.replies.write(replies)

    def predict(self, observation, options):
        return self.replies.take(self.seen, observation)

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
    with policy.service:
        yield policy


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
        "test.release": script.replies.release,
        "test.resets": lambda: script.resets,
        "test.about": lambda: {"pid": os.getpid(), **vars(flags)},
    }
    methods = {"vla.predict": script.predict, "vla.reset": script.reset}
    run_service(flags, lambda: Backend(methods, immediate, declares=script.declares))


if __name__ == "__main__":
    main()
