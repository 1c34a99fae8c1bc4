"""Classifiers to attack and defend. Each maps shapes (B, N, 3) to class scores (B, classes)."""
