"""A Robotiq 2F over Modbus RTU, as a `Gripper`."""

from __future__ import annotations

import logging
import struct
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pymodbus import ModbusException
from pymodbus.client import ModbusSerialClient

from robots._shared.drivers.gripper import HOME_COMMAND
from rpent.errors import Fault

_UNIT, _COMMAND_REGISTER, _STATUS_REGISTER = 9, 0x03E8, 0x07D0
_ACTIVATE, _GO = 0x01, 0x08
_ACTIVATED, _UNDER_WAY = 3, 0
# Positions run from 0 to 255, but the fingers are open at the first and meet at the second.
_OPEN, _CLOSED = 3, 230
_HALF_SPEED = 128
_REPLY_TIMEOUT_S, _ACTIVATION_TIMEOUT_S, _STATUS_DELAY_S = 1.0, 10.0, 0.05
# The fault codes that latch. Others, like a second of silence on the line, clear by themselves.
_FAULTS = {
    0x08: "is too hot",
    0x0A: "has too little voltage",
    0x0B: "is in an automatic release",
    0x0C: "has an internal fault",
    0x0D: "could not be activated",
    0x0E: "has drawn too much current",
    0x0F: "has made an automatic release",
}

# pymodbus would log at every poll what our `Fault` already says.
logging.getLogger("pymodbus").setLevel(logging.CRITICAL)


@dataclass(frozen=True)
class _Status:
    activated: bool
    under_way: bool
    fault: int
    goal: int
    position: int


class Robotiq:
    """The driver of a Robotiq 2F gripper on a serial port."""

    def __init__(
        self, port: str, stroke_m: float, force: float, home_command: str = HOME_COMMAND
    ) -> None:
        self._home_command = home_command
        self.max_opening = stroke_m
        self._port, self._force = port, round(255 * force)
        self._client: Any = ModbusSerialClient(
            port, baudrate=115200, timeout=_REPLY_TIMEOUT_S, retries=3
        )
        self._goal: int | None = None
        self.reset()

    def sense(self) -> tuple[float, bool]:
        status = self._status()
        if status.fault in _FAULTS:
            raise Fault(
                f"{_FAULTS[status.fault]} (fault {status.fault:#04x}). Mend that, empty it, and "
                f"run `{self._home_command}`."
            )
        if not status.activated:
            raise Fault(f"is not activated. Empty it, and run `{self._home_command}`.")
        opening = float(np.interp(status.position, [_OPEN, _CLOSED], [self.max_opening, 0]))
        return opening, self._goal is not None and (status.under_way or status.goal != self._goal)

    def command(self, opening: float) -> None:
        position = np.interp(opening, [0, self.max_opening], [_CLOSED, _OPEN])
        self._goal = round(float(position)) if opening > 0 else 255
        self._write(_ACTIVATE | _GO, self._goal, _HALF_SPEED, self._force)

    def reset(self) -> None:
        self._goal = None
        self._client.close()
        if not Path(self._port).exists():
            ports = ", ".join(sorted(map(str, Path("/dev/serial/by-id").glob("*")))) or "none"
            raise Fault(f"has no port {self._port}. Attached, by id: {ports}.")
        if not self._client.connect():
            raise Fault(f"cannot open {self._port}. It is in use, or needs the group `dialout`.")

    def home(self) -> None:
        self._goal = None
        self._write(0)
        self._write(_ACTIVATE)
        deadline = time.monotonic() + _ACTIVATION_TIMEOUT_S
        while not self._status().activated:
            if time.monotonic() > deadline:
                raise Fault("could not be activated. Free its fingers.")
            time.sleep(_STATUS_DELAY_S)

    def _write(self, action: int, position: int = 0, speed: int = 0, force: int = 0) -> None:
        values = list(struct.unpack(">3H", bytes([action, 0, 0, position, speed, force])))
        self._ask(lambda: self._client.write_registers(_COMMAND_REGISTER, values, device_id=_UNIT))
        time.sleep(_STATUS_DELAY_S)

    def _status(self) -> _Status:
        read = self._client.read_holding_registers
        reply = self._ask(lambda: read(_STATUS_REGISTER, count=3, device_id=_UNIT))
        flags, _, fault, goal, position, _ = struct.pack(">3H", *reply.registers)
        activated, under_way = flags >> 4 & 3 == _ACTIVATED, flags >> 6 == _UNDER_WAY
        return _Status(activated, under_way, fault & 0x0F, goal, position)

    def _ask(self, request: Callable[[], Any]) -> Any:
        try:
            reply = request()
        except (ModbusException, OSError) as error:
            raise Fault(
                f"does not answer on {self._port}. Check its cable and its power."
            ) from error
        if reply.isError():
            raise Fault(f"on {self._port} refuses a request ({reply}). Is it a Robotiq 2F?")
        return reply
