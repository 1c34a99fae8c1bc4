"""Keys, the envelope, streams and replays. Specified in docs/format.md; needs no Torch."""
