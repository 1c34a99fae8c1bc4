"""Bundles, and the layers that their networks share."""
