"""The AnnData conventions that every method shares."""
