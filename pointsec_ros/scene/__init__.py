"""From a sweep's points to its ground and its objects."""
