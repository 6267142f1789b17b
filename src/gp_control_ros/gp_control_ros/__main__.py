"""`python -m gp_control_ros NODE`: start a node without the workspace's executables."""

import sys

from gp_control_ros.process import main

sys.exit(main(sys.argv[1]))
