import sys

from rpent_apps.cli import main

sys.exit(main())
