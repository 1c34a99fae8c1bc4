"""Protect, restore, verify, share and purify whole recordings, a file for each job."""
