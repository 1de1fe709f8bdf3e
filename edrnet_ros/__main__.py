import sys

from edrnet_ros.node import main

sys.exit(main())
