"""A ray-cast simulator of streets and other places, for training, tests and demos."""
