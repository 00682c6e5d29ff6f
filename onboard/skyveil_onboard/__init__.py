"""What runs on a companion computer or a ground node."""
