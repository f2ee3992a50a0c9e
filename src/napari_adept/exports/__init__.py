"""Everything that is handed over: figures, label files, tables and the report."""

PARTS = ("figures", "labels", "tables", "report")
