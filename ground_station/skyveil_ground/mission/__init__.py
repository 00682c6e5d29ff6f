"""Takes a plan into the air and brings the fleet down again."""
