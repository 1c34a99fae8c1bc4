"""Measurements of the product. Nothing on a vehicle imports this."""
