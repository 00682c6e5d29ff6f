"""From a recording to figures and a page."""
