"""The `pointsec` command. `main` holds the arguments; each command's work is imported on use."""
