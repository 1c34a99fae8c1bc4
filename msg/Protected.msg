# One sweep, sealed and signed. It opens by itself with a reader's key.

# The original cloud's stamp and frame. The envelope's signature covers them.
std_msgs/Header header

# Specified in docs/format.md.
uint8[] envelope
