"""Where each spot is drawn and in what colour, for the viewer and for figures alike."""
