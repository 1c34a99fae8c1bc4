"""A ray-cast simulator of streets, for training, tests, the demo and the benchmark."""
