"""What people run: the command line, sweeps, the dashboard, exploration, training and consoles.

Our packages have common names, like `skills`. Importing this one makes those names mean ours in
this process, even where the working folder or PYTHONPATH has others.
"""

import sys

from rpent.installation import ROOT
from rpent.rpc.bootstrap import PinnedPackages
from rpent.version import PACKAGES

sys.meta_path.insert(0, PinnedPackages(dict.fromkeys(PACKAGES, str(ROOT))))
