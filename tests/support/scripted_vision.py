"""The SAM and Molmo servers in this process, around models whose answers the test writes."""

import contextlib
import threading

from rpent.rpc.endpoint import Endpoint
from rpent.rpc.server import RpcServer
from skills.models import molmo_server, sam_server


@contextlib.contextmanager
def serving(methods, declares=None):
    """Gives the address. With no `declares` it has no handshake, like RPent's servers."""
    server = RpcServer(methods, Endpoint("http", "127.0.0.1", 0), declares=declares)
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        yield str(server.endpoint)
    finally:
        server.stop()
        thread.join()


class ScriptedSam:
    """`known` maps a phrase, or "click", to its scores and masks."""

    def __init__(self, known, takes_text=True):
        self.known, self.takes_text = known, takes_text

    def at_point(self, image, size, row, col):
        return self.known["click"]

    def of_text(self, image, size, text):
        return self.known.get(text, [])


def scripted_sam(known, takes_text=True):
    backend = sam_server.backend(ScriptedSam(known, takes_text))
    return serving(backend.methods, backend.declares)


def scripted_molmo(known):
    """`known` maps a noun to its pixels [row, col], or to a function that gives them."""

    def answer(rgb, question):
        pixels = known.get(question.removeprefix("Point to the ").removesuffix("."), [])
        rows, cols, _ = rgb.shape
        points = [
            f"{number} {(col + 0.5) / cols * 1000:03.0f} {(row + 0.5) / rows * 1000:03.0f}"
            for number, (row, col) in enumerate(pixels() if callable(pixels) else pixels, 1)
        ]
        return f'<points coords="1 {" ".join(points)}">it</points>' if points else "There are none."

    backend = molmo_server.backend(answer)
    return serving(backend.methods, backend.declares)
