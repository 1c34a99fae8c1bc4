"""The arguments of every command. Imports nothing heavy, so that help answers at once."""
