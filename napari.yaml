name: napari-adept
display_name: ADEPT
categories: ["Segmentation", "Measurement", "Visualization"]
contributions:
  commands:
    - id: napari-adept.read
      title: Open spatial transcriptomics data
      python_name: napari_adept.plugin.reader:get_reader
    - id: napari-adept.write
      title: Save as AnnData
      python_name: napari_adept.plugin.writer:write_layers
    - id: napari-adept.simulated_tissue
      title: Open a simulated tissue
      python_name: napari_adept.plugin.samples:simulated_tissue
    - id: napari-adept.mouse_brain
      title: Download and open a Visium mouse brain
      python_name: napari_adept.plugin.samples:mouse_brain
    - id: napari-adept.adept
      title: Find tissue domains
      python_name: napari_adept.widgets.adept_panel:AdeptPanel
    - id: napari-adept.sae_impute
      title: Impute genes
      python_name: napari_adept.widgets.sae_panel:SaePanel
    - id: napari-adept.explore
      title: Explore, correct and export domains
      python_name: napari_adept.widgets.explore.panel:ExplorePanel
  readers:
    - command: napari-adept.read
      accepts_directories: true
      filename_patterns: ["*.h5ad", "*.h5", "*.zarr", "*.gem", "*.gem.gz", "*.mtx", "*.mtx.gz", "*.xenium"]
  writers:
    - command: napari-adept.write
      display_name: AnnData
      layer_types: ["points+", "image*", "shapes*"]
      filename_extensions: [".h5ad"]
  sample_data:
    - command: napari-adept.simulated_tissue
      key: simulated
      display_name: Simulated tissue
    - command: napari-adept.mouse_brain
      key: mouse_brain
      display_name: Visium mouse brain (download)
  widgets:
    - command: napari-adept.adept
      display_name: ADEPT
      tabify: true
    - command: napari-adept.sae_impute
      display_name: SAE-Impute
      tabify: true
    - command: napari-adept.explore
      display_name: Explore
      tabify: true
