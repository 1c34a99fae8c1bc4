"""Labelled data, as its makers publish it or in the `.npz` forms."""
