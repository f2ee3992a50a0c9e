"""Our extension, not the paper's: the image's colour and texture at each spot."""

import numpy as np
import torch
from torch import Tensor

from napari_adept.adept.spots import Spots
from napari_adept.data.image_features import Grid, image_features
from napari_adept.data.images import alignment_of, stored_image
from napari_adept.errors import InputError
from napari_adept.progress import drain

_SHARE_OF_VARIANCE = 0.25


def histology_features(spots: Spots) -> Tensor:
    """Standardised in each section."""
    rows, parts = [], []
    for name in spots.sections.unique():
        entry, members = spots.sample.libraries[name], np.flatnonzero(spots.sections == name)
        if (image := stored_image(entry)) is None:
            raise InputError(f"{name} has no image: attach one, or switch off Use histology.")
        rows.append(members)
        parts.append(drain(image_features(image.aligned(alignment_of(entry)), Grid.over(spots.xy[members]))).at_spots)
    return torch.from_numpy(np.vstack(parts)[np.argsort(np.concatenate(rows))])


def with_histology(features: Tensor, histology: Tensor | None) -> Tensor:
    if histology is None:
        return features
    weight = (_SHARE_OF_VARIANCE * features.var(dim=0).sum() / histology.shape[1]).sqrt()
    return torch.cat([features, weight * histology], dim=1)
