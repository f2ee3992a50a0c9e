"""Our extension, not the paper's: the image's colour and texture at each spot."""

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from napari_adept.adept.spots import Spots
from napari_adept.data.images import alignment_of, stored_image
from napari_adept.errors import InputError
from napari_adept.numerics.geometry import spacing

_SHARE_OF_VARIANCE = 0.25
_LONGEST_SIDE = 2000


def histology_features(spots: Spots) -> Tensor:
    """Mean and spread of each colour, and edge strength, around each spot; standardised per section."""
    xy, sections = spots.xy, spots.sections
    features = np.zeros((len(xy), 7), dtype=np.float32)
    for name in sections.unique():
        entry, members = spots.sample.libraries[name], np.asarray(sections == name)
        if (stored := stored_image(entry)) is None:
            raise InputError(f"{name} has no image: attach one, or switch off Use histology.")
        image = stored.aligned(alignment_of(entry)).overview(_LONGEST_SIDE)
        to_pixels = np.linalg.inv(image.to_coordinates)
        pixels = xy[members] @ to_pixels[:2, :2].T + to_pixels[:2, 2]
        window = max(3, round(spacing(pixels).distance))
        colours = np.atleast_3d(image.levels[0]).astype(np.float32)
        channels = [colours[..., min(channel, colours.shape[2] - 1)] for channel in range(3)]
        maps = [*channels, *(c**2 for c in channels), ndimage.gaussian_gradient_magnitude(sum(channels), 1)]
        at_spots = pixels.T[::-1]
        local = np.column_stack(
            [
                ndimage.map_coordinates(ndimage.uniform_filter(m, window), at_spots, order=1, mode="nearest")
                for m in maps
            ]
        )
        local[:, 3:6] = np.sqrt((local[:, 3:6] - local[:, :3] ** 2).clip(min=0))
        features[members] = (local - local.mean(axis=0)) / (local.std(axis=0) + 1e-6)
    return torch.from_numpy(features)


def with_histology(features: Tensor, histology: Tensor | None) -> Tensor:
    if histology is None:
        return features
    weight = (_SHARE_OF_VARIANCE * features.var(dim=0).sum() / histology.shape[1]).sqrt()
    return torch.cat([features, weight * histology], dim=1)
