"""Latent encryption (PointFlowGMM). The mixture and the mask need no Torch."""
