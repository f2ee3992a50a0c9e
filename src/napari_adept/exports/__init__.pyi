from .folder import export_steps as export_steps
