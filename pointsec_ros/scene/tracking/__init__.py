"""Follow objects from sweep to sweep, with no odometry, and count the road users among them."""

from pointsec_ros.scene.tracking.tracker import Tracker, Tracks

__all__ = ["Tracker", "Tracks"]
