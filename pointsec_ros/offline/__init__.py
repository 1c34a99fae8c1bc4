"""Data sets, the simulator, attacks, training and evaluation. Never loaded on a vehicle."""
