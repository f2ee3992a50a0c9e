"""Remove the differences between sections that are technical."""

import torch
from torch import Tensor

from napari_adept.adept.graph import SpatialGraph


def align_sections(components: Tensor, graph: SpatialGraph, random: torch.Generator) -> Tensor:
    return components
