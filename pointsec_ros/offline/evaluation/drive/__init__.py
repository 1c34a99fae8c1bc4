"""The report on one recorded drive, which needs no labels."""
