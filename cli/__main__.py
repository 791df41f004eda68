"""For launchers that take a module, as `accelerate launch -m polycaption.cli` does."""

import sys

from polycaption.cli import main

sys.exit(main())
