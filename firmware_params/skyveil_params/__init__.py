"""Autopilot parameter sets, by firmware and version. Data only."""
