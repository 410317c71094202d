"""The YAML reader under its first name. It lives in `rpent.records.yamlfiles`."""

from rpent.records.yamlfiles import read_yaml
from rpent.validation import Model

__all__ = ["Model", "read_yaml"]
