"""Attack the product's own output as a subscriber without a key would, knowing the models."""
