"""One model for each method. Forms, command flags and saved records all come from these."""
