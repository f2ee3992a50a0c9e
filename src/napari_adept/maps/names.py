"""What maps are called. Nothing heavy is imported here."""

DOMAINS_TITLE = "ADEPT domains"
MEASURED, IMPUTED, ZEROS_FILLED, BOTH = "measured", "imputed", "zeros filled", "measured and imputed"
PREDICTED = "predicted"

SPOTS, DOMAINS, VALUES, LABELS = "spots", "domains", "values", "labels"
"""Roles. Maps of one role take turns in one layer."""
PANEL, MIXED = "panel", "mixed"
"""How the numbered roles of genes begin: side by side, and on one map."""
