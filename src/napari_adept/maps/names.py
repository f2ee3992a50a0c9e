"""What maps are called. Nothing heavy is imported here."""

DOMAINS_TITLE = "ADEPT domains"
MEASURED, IMPUTED, PAPER_IMPUTED = "measured", "imputed", "imputed by Eq. 7"

SPOTS, DOMAINS, VALUES, LABELS = "spots", "domains", "values", "labels"
"""Roles. Maps of one role take turns in one layer."""
