"""The only package that imports rclpy: parameters and topics, no algorithms."""
