"""`python -m pointsec_ros.nodes protect_node --ros-args ...`, for running without colcon."""

import sys

from pointsec_ros.nodes.start import main

sys.exit(main(sys.argv[1]))
