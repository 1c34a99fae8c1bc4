"""Teach the segmenter on wedges of real and simulated sweeps, with more objects pasted in."""
