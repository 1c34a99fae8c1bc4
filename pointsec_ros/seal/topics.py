"""PointSec's topics. Nodes put them under their own namespace."""

from pointsec_ros.clouds import messages
from pointsec_ros.clouds.records import Topic

Publication = dict[Topic, messages.Wire]

# Public
PROTECTED = Topic("/pointsec/protected", messages.PROTECTED)
LATENT = Topic("/pointsec/latent", messages.POINT_CLOUD)
CLASSES = Topic("/pointsec/classes", messages.CLASSES)
TOTALS = Topic("/pointsec/totals", messages.TOTALS)
SEALED = Topic("/pointsec/sealed", messages.PROTECTED)  # a bag's other topics
CONTEXT = Topic("/pointsec/context", messages.PROTECTED)  # what a shared window needs beside it
LATENT_CLASSES = Topic("/pointsec/latent_classes", messages.CLASSES)
LATENT_PARTS = Topic("/pointsec/latent_parts", messages.POINT_CLOUD)

# Clear geometry, which stays on its host
RESTORED = Topic("/pointsec/restored", messages.POINT_CLOUD)
OBJECTS = Topic("/pointsec/objects", messages.POINT_CLOUD)
PURIFIED = Topic("/pointsec/purified", messages.POINT_CLOUD)
SIGNER = Topic("/pointsec/signer", "diagnostic_msgs/msg/DiagnosticArray")
MARKERS = Topic("/pointsec/markers", "visualization_msgs/msg/MarkerArray")
DETECTIONS = Topic("/pointsec/detections", "vision_msgs/msg/Detection3DArray")
