"""`rpent play`"""

from typing import Annotated

from cyclopts import Parameter

from rpent.errors import Fault
from rpent_apps.training import require_extra
from rpent_apps.training.flags import PlayFlags


def command(
    run: Annotated[str | None, Parameter(name="--load_run", alias="--load-run")] = None,
    *,
    flags: Annotated[PlayFlags | None, Parameter(name="*")] = None,
) -> None:
    """Score a trained policy on fresh episodes, and print the means as JSON.

    Args:
        run: A run's folder, or a regular expression for its name under logs/. Default: the latest.
    """
    require_extra("Playing a policy")
    from rpent.files.jsonfiles import dumps, plain
    from rpent_apps.training.foreign import blaming, call_back, opened, task_named
    from rpent_apps.training.runs import find_run

    flags = flags or PlayFlags()
    call_back(flags.external_callback)
    found = find_run(run, flags.rl_library, flags.task)
    task = task_named(flags.task or found.record.task)
    from rpent_apps.training.play import policy_of, score
    from rpent_apps.training.video import Clips

    # Open the env before the policy's own, since MuJoCo chooses its renderer only once.
    with opened(task, flags.num_envs, flags.seed, flags.video) as env:
        file = policy_of(found, flags.load_checkpoint)
        clips = Clips(env, found.folder / "videos/play", flags.video_length, flags.video_length)
        with blaming(Fault, "Playing failed"):
            scores = score(file, env, clips if flags.video else None)
    about = {"policy": file, "task": task.name, "episodes": flags.num_envs}
    video = {"video": clips.written[0]} if clips.written else {}
    print(dumps(plain(about | scores | video, 4), indent=2))
