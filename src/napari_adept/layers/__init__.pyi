from .sample_layers import SampleLayers as SampleLayers
