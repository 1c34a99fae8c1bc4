"""One file of a bag, in each of the three formats.

The usual readers refuse a file whose recorder was killed, and inflate whatever it tells them to.
These stream it, within limits, up to the cut.
"""
