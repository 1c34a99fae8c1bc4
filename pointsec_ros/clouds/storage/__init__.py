"""The files of a bag, in each of the three formats.

The usual readers refuse a file whose recorder was killed, stop at the first damage, and inflate
whatever a file tells them to. These stream it within limits, past any damage and up to the cut.
"""
