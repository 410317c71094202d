"""Imports each module and shows each command's help. Prints what failed for want of a package.

It runs as a script in another environment: `python import_all.py PACKAGES COMMANDS`, both JSON.
"""

import contextlib
import importlib
import io
import json
import pkgutil
import sys

from rpent_apps.cli import main

packages, commands = map(json.loads, sys.argv[1:])
failed = {}
for package in packages:
    folders = importlib.import_module(package).__path__
    for module in pkgutil.walk_packages(folders, f"{package}.", onerror=lambda _: None):
        try:
            if not module.name.endswith("__main__"):
                importlib.import_module(module.name)
        except ModuleNotFoundError as error:
            failed[module.name] = error.name
for words in commands:
    with contextlib.redirect_stdout(io.StringIO()) as shown:
        status = main([*words, "--help"])
    assert status == 0 and "Usage" in shown.getvalue(), words
print(json.dumps(failed))
