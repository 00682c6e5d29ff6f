"""Stand-ins for the physical world: vehicles, the radio channel and SITL firmware."""
