"""Data sets, the street simulator and the training loops. Nothing on a vehicle imports this."""
