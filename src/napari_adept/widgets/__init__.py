"""The dock widgets: the only code that uses Qt."""
