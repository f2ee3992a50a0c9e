"""The reader, writer and sample contributions to napari."""
