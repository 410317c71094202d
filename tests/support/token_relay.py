"""Lets a client that can send no header through a server's token check."""

import contextlib
import socket
import socketserver
import threading
from urllib.parse import urlsplit

_END_OF_REQUEST_LINE = b" HTTP/1.1\r\n"


@contextlib.contextmanager
def with_token(url, token):
    """Yields a URL that leads to `url`. Requests gain the token, and keep their Host and Origin."""
    target = urlsplit(url)
    signed = _END_OF_REQUEST_LINE + f"Authorization: Bearer {token}\r\n".encode()

    def relay(client, *_):
        with socket.create_connection((target.hostname, target.port)) as server:
            threading.Thread(target=_copy, args=(server, client, bytes), daemon=True).start()
            _copy(client, server, lambda data: data.replace(_END_OF_REQUEST_LINE, signed))

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), relay) as listener:
        listener.daemon_threads = True
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{listener.server_address[1]}{target.path}"
        finally:
            listener.shutdown()


def _copy(source, sink, change):
    with contextlib.suppress(OSError):
        while data := source.recv(2**16):
            sink.sendall(change(data))
        sink.shutdown(socket.SHUT_WR)
