"""PointFlowGMM's tables and figures, beside the published ones (Ma, Gu, Wu and Zhu)."""
