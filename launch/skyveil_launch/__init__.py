"""Skyveil's public API and command line."""
