"""What follows clustering: markers, comparisons, maps and edits."""
