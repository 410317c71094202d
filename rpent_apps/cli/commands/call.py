"""`rpent call`"""

import os
import time
from pathlib import Path
from typing import Any

from rpent.api.single_call import call_once
from rpent.errors import BadInput
from rpent.files.jsonfiles import dumps, parse_json, write_whole
from rpent.rpc.directory import state_dir

_KEPT_IMAGES = 200


def command(
    tool: str,
    /,
    *,
    params: str = "{}",
    url: str | None = None,
    image_dir: Path | None = None,
    no_images: bool = False,
) -> None:
    """Call one tool of a running server, and print its JSON with the paths of its images.

    Args:
        tool: The tool's name. `rpent tools` lists them.
        params: Its arguments, as a JSON object.
        url: The server, if more than one is running or it is on another machine.
        image_dir: Where to save images. Default: a folder that keeps the latest 200.
        no_images: Ask for no images, which saves rendering them.
    """
    data, images = call_once(url, tool, _arguments(params), images=not no_images)
    paths = _save(data, images, tool, image_dir)
    print(dumps(data | ({"image_files": paths} if paths else {})))


def _arguments(params: str) -> dict[str, Any]:
    try:
        return parse_json(params, "--params")
    except BadInput as error:
        example = """--params '{"xyz": [0, 0, 0.3]}'"""
        raise BadInput(f"{error} Write it like {example}.") from error


def _save(data: dict[str, Any], images: list[bytes], tool: str, folder: Path | None) -> list[Path]:
    if folder is None:
        folder = state_dir() / "images"
        for old in sorted(folder.glob("*.jpg"))[:-_KEPT_IMAGES]:
            old.unlink(missing_ok=True)
    stamp = f"{time.strftime('%Y%m%d-%H%M%S')}_{os.getpid()}"
    names = [entry["camera"] for entry in data.get("images", [])]
    paths = []
    for index, image in enumerate(images):
        paths.append(
            folder.absolute() / f"{stamp}_{names[index] if names else f'{tool}_{index}'}.jpg"
        )
        write_whole(paths[-1], image)
    return paths
