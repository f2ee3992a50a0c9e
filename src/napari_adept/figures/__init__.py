"""Matplotlib figures, for the widgets and the exports alike."""
