"""Keys, the envelope, and refusing replays. Specified in docs/format.md; needs no Torch."""
