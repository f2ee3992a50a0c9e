"""The Explore dock widget, one module per tab."""
