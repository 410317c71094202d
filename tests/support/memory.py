"""Small notes and memories."""

from rpent.memory.folder import Memory
from rpent.memory.note import read_note

TAG = "object_swap_t3_s10"


def lesson(body="Take a bowl by its rim.", more="", title="Rim grasp"):
    front = f"scope: global\nkind: strategy\ntitle: {title}\napplies_when: a bowl is wide\n{more}"
    return f"---\n{front.strip()}\n---\n\n{body}\n"


def task_note(body="The sauce is the brown bottle.", suite="object", regime="swap", task=3):
    front = f"scope: suite\nsuite: {suite}\nregime: {regime}\ntask_id: {task}"
    return f"---\n{front}\ntask_language: Put it in the basket\n---\n\n{body}\n"


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def draft(root, tag, name, text):
    return put(Memory(root).inbox(tag) / name, text)


def header(root, name):
    return read_note(root / name).header


def published(root):
    """Every file that a reader of the memory can meet, with its text."""
    files = [path for path in root.rglob("*") if path.is_file() and path.name[0] != "."]
    names = {path.relative_to(root).as_posix(): path for path in files}
    return {name: p.read_text() for name, p in names.items() if not name.startswith("_internal")}
