"""Untargeted attacks on a batch of objects (B, N, 3), for evaluation and for training."""
