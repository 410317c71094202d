"""The errors that users see. Each carries the exit status of the command that meets it."""

import difflib
from collections.abc import Iterable


class RpentError(Exception):
    """The root of every error whose message is written for a user."""

    exit_status = 3


class BadInput(RpentError):
    """An argument, flag or file is wrong."""

    exit_status = 2


class Refused(BadInput):
    """The request is well formed, but a limit or the state of the episode forbids it."""


class Fault(RpentError):
    """A service, a device or the disk failed."""


class ModelFault(Fault):
    """A model failed. The robot did not, so the episode may go on."""


class Stopped(RpentError):
    """Ends a motion early. The gate turns it into a normal result with this `stop_reason`."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


def unknown(what: str, value: object, valid: Iterable[str], listed_by: str = "") -> BadInput:
    """An error for a name that is not among `valid`, with the nearest match.

    A long list is left to the command `listed_by`.
    """
    names = list(valid)
    nearest = difflib.get_close_matches(str(value), names, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    choices = f"`{listed_by}` lists them" if listed_by else f"Valid: {', '.join(names) or 'none'}"
    return BadInput(f"Unknown {what} {value!r}.{hint} {choices}.")


def missing_extra(extra: str, purpose: str) -> BadInput:
    """An error that gives the command which installs an optional dependency."""
    from rpent.installation import install_here

    return BadInput(f"{purpose} needs the {extra} extra. Run: {install_here(extra)}")


def describe(error: BaseException) -> str:
    """One message for any exception: ours as written, others with their type."""
    # RLDX's service runs this on Python 3.10, which has no BaseExceptionGroup.
    while members := getattr(error, "exceptions", None):
        error = members[0]
    return str(error) if isinstance(error, RpentError) else f"{type(error).__name__}: {error}"


_KINDS: dict[str, type[RpentError]] = {"refused": Refused, "bad_input": BadInput}


def kind_of(error: BaseException) -> str:
    """The name under which an error crosses to another process."""
    return next((name for name, kind in _KINDS.items() if isinstance(error, kind)), "fault")


def from_kind(kind: object, message: str) -> RpentError:
    """The inverse of `kind_of`."""
    return _KINDS.get(str(kind), Fault)(message)
