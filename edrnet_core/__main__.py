import sys

from edrnet_core.cli.main import main

sys.exit(main())
