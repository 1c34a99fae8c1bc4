"""PointCloud2 layouts, bags and cloud files, to and from arrays. Needs neither ROS nor Torch."""
