"""`python -m pointsec_ros.cli`, for a checkout that is not installed."""

import sys

from pointsec_ros.cli.main import main

sys.exit(main())
