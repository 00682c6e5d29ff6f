"""The ground station: planning, mission control and reports."""
