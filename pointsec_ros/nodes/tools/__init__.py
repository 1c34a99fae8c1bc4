"""What the commands do on a live ROS graph: check it, play into it, and run nodes."""
