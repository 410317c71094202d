"""Gives a command the flags of whichever robot its command line names."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Callable, Sequence
from typing import Annotated, Any

from cyclopts import CycloptsError, Parameter
from pydantic import Field, ValidationError, create_model

from rpent.errors import BadInput
from rpent.files.validation import explain_flag
from rpent.registry import load_robot, robot_names
from rpent.spec import RobotOptions

RobotName = Annotated[
    str,
    Parameter(alias="--env", help="The robot. With --help, this also lists its own flags."),
]


class SharedOptions(RobotOptions):
    """A robot's flags less its suite, task and seed: what the episodes of a sweep share."""


class OptionalTask(RobotOptions):
    """A robot's flags, or its `SharedOptions` if it can list its tasks and none is named."""


def named_robot(words: Sequence[str]) -> str | None:
    for word, following in zip(words, [*words[1:], None], strict=False):
        flag, equals, value = word.partition("=")
        if flag in ("--robot", "--env"):
            return value if equals else following
    return None


def require_skills(robot: str, model: type[RobotOptions]) -> None:
    if "skill" not in model.model_fields:
        raise BadInput(f"The {robot} robot runs no trained policy. Leave out --skill.")


def with_robot_flags(command: Callable[..., Any], words: Sequence[str]) -> Callable[..., Any]:
    """`command`, with its `options` parameter typed as the named robot's options."""
    signature = inspect.signature(command)
    if "options" not in signature.parameters:
        return command
    usual, old = signature.parameters["robot"].default, signature.parameters["options"]
    name = named_robot(words) or (usual if isinstance(usual, str) else None)
    helping = bool({"--help", "-h"} & set(words))
    if name is None and usual is not None and not helping:
        raise BadInput(f"Give --robot: {', '.join(robot_names())}.")
    spec = None if name is None else load_robot(name).get_env_spec()
    model = RobotOptions if spec is None else spec.options
    if name is not None and "--skill" in {word.partition("=")[0] for word in words}:
        require_skills(name, model)
    may_choose = old.annotation is OptionalTask and spec is not None and spec.tasks is not None
    if may_choose and helping:
        model = _task_not_required(model)
    elif old.annotation is SharedOptions or (may_choose and not _has_task(model, words)):
        model = _shared(model)
    flags = Annotated[model, Parameter(name="*", group="Robot")]  # type: ignore[valid-type]
    optional = old.default is old.empty and not any(
        f.is_required() for f in model.model_fields.values()
    )
    new = old.replace(
        annotation=flags, default=model.model_construct() if optional else old.default
    )

    @functools.wraps(command)
    def typed(*args: Any, **kwargs: Any) -> Any:
        if optional and "options" not in kwargs:
            kwargs["options"] = _with_no_flags(model)
        return command(*args, **{"options": new.default} | kwargs)

    parameters = [new if each is old else each for each in signature.parameters.values()]
    typed.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    typed.__annotations__ = {**command.__annotations__, "options": flags}
    return typed


def _with_no_flags(model: type[RobotOptions]) -> RobotOptions:
    """A robot may need one of several flags, though none of them is required."""
    try:
        return model()
    except ValidationError as error:
        raise BadInput(explain_flag(error.errors()[0])) from None


def _has_task(model: type[RobotOptions], words: Sequence[str]) -> bool:
    given = {word.partition("=")[0] for word in words}
    names = [*model.sweep_axes().values(), *filter(None, [model.task_file_flag])]
    return any(f"--{name.replace('_', '-')}" in given for name in names)


def _shared(model: type[RobotOptions]) -> type[RobotOptions]:
    swept = model.sweep_axes().values()
    fields: dict[str, Any] = {
        name: (field.annotation, field)
        for name, field in model.model_fields.items()
        if name not in swept
    }
    return create_model("SharedOptions", __base__=SharedOptions, **fields)


def _task_not_required(model: type[RobotOptions]) -> type[RobotOptions]:
    """The options with no field required, for the help of a command that needs no task."""
    fields: dict[str, Any] = {
        name: (field.annotation, Field(None, description=field.description))
        for name, field in model.model_fields.items()
        if field.is_required()
    }
    return create_model(model.__name__, __base__=model, **fields)


def describe_usage_error(error: CycloptsError, words: Sequence[str]) -> str:
    """One line for a bad command line, in terms of its flags."""
    cause = error.__cause__
    if isinstance(cause, ValidationError):
        text = " ".join(map(explain_flag, cause.errors()))
    else:
        error.verbose = False
        text = " ".join(str(error).split())
        text = re.sub(
            r'^Command ".*?" parameter (\S+) requires an argument', r"Give \1 a value", text
        )
    robot = named_robot(words)
    return f"{text} See `rpent {words[0]}{f' --robot {robot}' if robot else ''} --help`."
