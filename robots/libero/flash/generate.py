"""`python -m robots.libero.flash.generate`: RPent's name for `rpent flash generate`."""

import sys

from cyclopts import App, CycloptsError

from rpent.errors import RpentError
from skills.flash.generate import command


def main() -> int:
    try:
        App(default_command=command, result_action="return_value")(exit_on_error=False)
    except CycloptsError:
        return 2
    except RpentError as error:
        print(error, file=sys.stderr)
        return error.exit_status
    return 0


if __name__ == "__main__":
    sys.exit(main())
