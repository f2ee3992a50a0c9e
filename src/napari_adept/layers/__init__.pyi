from .camera import box_in_view as box_in_view
from .sample_layers import SampleLayers as SampleLayers
