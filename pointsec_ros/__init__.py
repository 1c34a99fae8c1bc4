"""PointSec."""
