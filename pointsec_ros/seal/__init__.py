"""Keys, the envelope, and refusing replays. Specified in docs/security.md; needs no Torch."""
