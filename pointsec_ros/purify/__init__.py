"""Adaptive diffusion purification (Ada3Diff)."""
