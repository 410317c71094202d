"""Runs an agent's Python in Monty, an interpreter in another process that can reach nothing."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

MAX_COMPUTE_S = 10
MAX_MEMORY_MB = 64
MAX_PRINTED_CHARS = 10_000
# Each call of a function, and each attempt on a file or a module, pauses the sandbox once.
_MAX_PAUSES = 5000


@dataclass
class SandboxResult:
    """What a piece of code printed and returned, or why it failed."""

    variables: bytes | None
    """The interpreter's state, for the next piece."""
    printed: str = ""
    value: str | None = None
    """The last expression's value."""
    error: str | None = None
    line: int | None = None

    def _print(self, stream: str, text: str) -> None:
        if len(self.printed) <= MAX_PRINTED_CHARS:
            self.printed = _cut(self.printed + text)


def run_sandboxed(
    code: str, functions: Mapping[str, Callable[..., object]], variables: bytes | None
) -> SandboxResult:
    """Run `code`, which may call `functions`, from the state that an earlier piece left.

    Code that meets a limit is cut off at any point, so the variables then stay as they were.
    """
    import pydantic_monty as monty

    result = SandboxResult(variables)
    limits = monty.ResourceLimits(
        max_feed_duration_secs=MAX_COMPUTE_S,
        max_memory=MAX_MEMORY_MB * 10**6,
        max_suspensions=_MAX_PAUSES,
    )
    # With no handler for the host's side, a sleep is an error and cannot outlast a stop.
    with (
        monty.Monty() as pool,
        pool.checkout(limits=limits, os_policy={"sleep": "call_host"}) as session,
    ):
        if variables is not None:
            session.load_session(variables)
        try:
            value = session.feed_run(
                code, external_lookup=dict(functions), print_callback=result._print
            )
            result.value = None if value is None else _cut(repr(value))
        except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
            frames = error.traceback()
            # The innermost frame may be in a function that an earlier piece defined.
            lines = [frame.line for frame in frames if frame.filename == frames[0].filename]
            result.error = _cut(error.display("type-msg"))
            result.line = lines[-1] if lines else None
            if isinstance(error.exception(), TimeoutError | MemoryError):
                return result
        except monty.MontyError as error:
            result.error = _cut(f"The sandbox failed: {error}")
            return result
        result.variables = session.dump()
    return result


def _cut(text: str) -> str:
    return text if len(text) <= MAX_PRINTED_CHARS else f"{text[:MAX_PRINTED_CHARS]}... (cut)"
