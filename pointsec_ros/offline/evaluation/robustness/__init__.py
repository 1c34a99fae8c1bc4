"""Ada3Diff's tables: attacks, baseline defences, and the purifier in front of any classifier."""
