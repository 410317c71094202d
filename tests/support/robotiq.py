"""A Robotiq 2F-85 on a pseudo-terminal. It speaks Modbus RTU by its own code, not by pymodbus."""

import os
import select
import struct
import threading
import tty

OPEN, CLOSED = 3, 228
_COUNTS_PER_POLL = 25


def crc(data):
    value = 0xFFFF
    for byte in data:
        value ^= byte
        for _ in range(8):
            value = value >> 1 ^ (0xA001 if value & 1 else 0)
    return struct.pack("<H", value)


class RobotiqEmulator:
    """The fingers advance with each status request, so no test depends on the time."""

    def __init__(self, activated=True):
        self.activated, self.going = activated, False
        self.position, self.goal = OPEN, 0
        self.obstacle = CLOSED
        """The position at which closing fingers meet something."""
        self.fault, self.jammed, self.silent = 0, False, False
        self.writes = []
        self._line, self._far_end = os.openpty()
        tty.setraw(self._far_end)
        self.port = os.ttyname(self._far_end)
        self._closed = False
        self._server = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self._closed = True
        self._server.join()
        os.close(self._line)
        os.close(self._far_end)

    def _serve(self):
        pending = b""
        while not self._closed:
            if select.select([self._line], [], [], 0.1)[0]:
                pending += os.read(self._line, 256)
            while len(pending) >= 8 and len(pending) >= (size := 15 if pending[1] == 16 else 8):
                request, pending = pending[:size], pending[size:]
                if request[0] == 9 and crc(request[:-2]) == request[-2:] and not self.silent:
                    reply = self._answer(request)
                    os.write(self._line, reply + crc(reply))

    def _answer(self, request):
        function, register, count = struct.unpack(">BHH", request[1:6])
        if function == 16 and register == 0x03E8:
            self.writes.append(request)
            action, self.goal = request[7], request[10]
            self.activated, self.going = bool(action & 1), bool(action & 8)
            self.fault *= self.activated
            return request[:6]
        if function in (3, 4) and register == 0x07D0:
            return bytes([9, function, 2 * count]) + self._status()[: 2 * count]
        return bytes([9, function | 0x80, 2])

    def _status(self):
        end, outcome = min(max(self.goal, OPEN), self.obstacle), 0
        if self.going and self.jammed:
            outcome = 1 if end < self.position else 2
        elif self.going and self.position == end:
            outcome = 2 if end == self.obstacle < CLOSED else 3
        elif self.going:
            self.position += max(-_COUNTS_PER_POLL, min(_COUNTS_PER_POLL, end - self.position))
        flags = 0x31 * self.activated | 8 * self.going | outcome << 6
        return bytes([flags, 0, self.fault, self.goal, self.position, 0])
