name: napari-adept
