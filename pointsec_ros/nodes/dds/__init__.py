"""How the nodes reach DDS, and who can hear them."""
