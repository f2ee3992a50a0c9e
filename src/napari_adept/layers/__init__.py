"""AnnData as napari layers. No Qt."""
