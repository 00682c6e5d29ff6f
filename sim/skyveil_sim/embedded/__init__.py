"""Point-mass multirotors that speak MAVLink the way PX4 and ArduPilot do."""
