"""Models, files and protocols that every part of Skyveil shares."""
