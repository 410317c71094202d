"""File tools. They read the run and memory folders, and write only notes."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from rpent.arguments import Count, between
from rpent.episode.context import Context
from rpent.errors import BadInput, Refused
from rpent.files.jsonfiles import read_text, write_whole
from rpent.memory import INBOXES, WIP
from rpent.memory.folder import Memory
from rpent.memory.merge import check_draft
from rpent.memory.search import search_memory
from rpent.records import FRAMES, GROUND_TRUTH, REPORT
from rpent.rpc.directory import servers_dir
from rpent.tool import tool

NOTE_SUFFIXES = (".md", ".txt")
MAX_LISTED = 500


@tool(needs_robot=False)
def read_text_file(
    context: Context, path: str, max_chars: Annotated[Count, between(1, 40_000)] = 40_000
) -> dict[str, Any]:
    """Read a text file in the run folder or the memory folder.

    Args:
        path: Absolute, or relative to the run folder or the memory folder.
        max_chars: The most characters to return.
    """
    file = _readable(context, path)
    if file.suffix == ".log":
        raise Refused(f"{path} is a service's log, which is for the operator only.")
    if not file.is_file():
        raise BadInput(f"{path} is not a file. list_dir shows what there is.")
    text = read_text(file)
    cut = len(text) > max_chars
    return {"path": file, "size": len(text), "content": text[:max_chars], "cut_short": cut}


@tool("writes", needs_robot=False)
def write_text_file(
    context: Context, path: str, content: Annotated[str, Field(max_length=200_000)]
) -> dict[str, Any]:
    """Write a note, replacing any of that name. The server writes the audit and recipe itself.

    Args:
        path: A .md or .txt file in the run folder, like notes.md, or in an exploration's inbox.
        content: The whole text, up to 200,000 characters.
    """
    file, data = _resolved(context, path), content.encode(errors="replace")
    folder = _writable_folder(context, file)
    if folder is None or file == folder or file.suffix not in NOTE_SUFFIXES:
        places = " and ".join(map(str, filter(None, [context.episode.run.folder, _inbox(context)])))
        raise Refused(f"Cannot write {path}: only .md and .txt notes in {places}. Try notes.md.")
    if any("." in part for part in file.relative_to(folder).parts[:-1]) or file.is_dir():
        raise Refused(f"Cannot write {path}: a folder's name may not have a dot. Try notes.md.")
    if folder == _inbox(context) and not file.is_relative_to(folder / WIP):
        memory, text = Memory(context.episode.memory_dir or folder), data.decode()
        check_draft(memory, file, text, context.episode.run.tag)
    write_whole(file, data)
    return {"path": file, "bytes_written": len(data)}


@tool(needs_robot=False)
def list_dir(context: Context, path: str = ".") -> dict[str, Any]:
    """List a folder in the run folder or the memory folder. Folders end in a slash.

    Args:
        path: Absolute, or relative to the run folder or the memory folder.
    """
    folder = _readable(context, path)
    if not folder.is_dir():
        raise BadInput(f"{path} is not a folder. Leave path out to list the run folder.")
    try:
        names = sorted(entry.name + "/" * entry.is_dir() for entry in folder.iterdir())
    except OSError as error:
        raise BadInput(f"Cannot list {path}: {error.strerror}.") from error
    return {"path": folder, "count": len(names), "files": names[:MAX_LISTED]}


def _resolved(context: Context, path: str) -> Path:
    try:
        file = (context.episode.run.folder / path).resolve()
        file.exists()  # Raises for a name that is too long.
    except (OSError, ValueError, RuntimeError) as error:
        raise BadInput(f"{path!r:.100} is not a usable path.") from error
    return file


def _inbox(context: Context) -> Path | None:
    episode = context.episode
    if episode.attempts is None or episode.memory_dir is None:
        return None
    return Memory(episode.memory_dir).inbox(episode.run.tag).resolve()


def _writable_folder(context: Context, file: Path) -> Path | None:
    """The inbox or the run folder, if the file is in one. The rest of a memory is read only."""
    episode = context.episode
    if (inbox := _inbox(context)) and file.is_relative_to(inbox):
        return inbox
    run, memory = episode.run.folder.resolve(), _memory_root(context)
    closed = [run / FRAMES, run / GROUND_TRUTH]
    closed += [memory] if memory and memory.is_relative_to(run) else []
    return run if file.is_relative_to(run) and not any(map(file.is_relative_to, closed)) else None


def _memory_root(context: Context) -> Path | None:
    folder = context.episode.memory_dir
    return folder and folder.expanduser().resolve()


def _readable(context: Context, path: str) -> Path:
    episode, memory = context.episode, _memory_root(context)
    records = episode.attempts.session.exploration if episode.attempts else episode.run
    roots = [records.folder.resolve(), *filter(None, [memory])]
    # The prompt names notes and earlier attempts by their paths in those folders.
    choices = [_resolved(context, path), *(_resolved(context, str(r / path)) for r in roots)]
    file = next((each for each in choices if each.exists()), choices[0])
    if file.is_relative_to(servers_dir().resolve()):
        raise Refused(f"{path} holds the servers' tokens, which are for the operator only.")
    if not any(file.is_relative_to(root) for root in roots):
        raise Refused(f"{path} is outside what may be read: {' and '.join(map(str, roots))}.")
    below = [file.relative_to(root).parts for root in roots if file.is_relative_to(root)]
    # A run's page shows its diagnosis.
    if any({GROUND_TRUTH, REPORT} & set(parts) for parts in below) or _is_task_file(context, file):
        raise Refused(f"{path} holds the simulator's own knowledge, which a robot would not have.")
    unpublished = memory and any(file.is_relative_to(memory / inbox) for inbox in INBOXES)
    if unpublished and not ((own := _inbox(context)) and file.is_relative_to(own)):
        raise Refused(f"{path} is among other runs' drafts, which are not published.")
    return file


def _is_task_file(context: Context, file: Path) -> bool:
    """The user's original may lie in the run folder or the memory folder."""
    if (flag := context.episode.options.task_file_flag) is None:
        return False
    own: Path | None = getattr(context.episode.options, flag)
    return file.suffix.lower() == f".{flag}" or (own is not None and file == own.resolve())


FILE_TOOLS = (read_text_file, write_text_file, list_dir, search_memory)
