"""ADEPT from counts to domains, in the order of the paper's Figure 1."""

import numpy as np
import torch

from napari_adept.adept.compress import GeneMatrix
from napari_adept.adept.degs import choose_deg_lists
from napari_adept.adept.fill_zeros import fill_zeros_by_cluster
from napari_adept.adept.genes import prepare_genes
from napari_adept.adept.result import AdeptResult
from napari_adept.adept.rounds import Rounds
from napari_adept.adept.spots import Features, usable_spots
from napari_adept.data.sample import Sample
from napari_adept.parameters.adept import AdeptParameters
from napari_adept.progress import Progress, Steps, part


def run_adept(
    sample: Sample, params: AdeptParameters, given: Features | None = None, within: np.ndarray | None = None
) -> Steps[AdeptResult]:
    """Cluster the spots, or those marked in `within`."""
    yield Progress("Checking the data")
    spots = usable_spots(sample, params, given, within)

    # 1. The spatial graph, and the genes that pass the non-zero-rate filter.
    yield Progress("Building the spatial graph", 0.02)
    rounds = Rounds(spots, params)
    yield Progress("Filtering genes", 0.05)
    genes = prepare_genes(spots.expression, spots.rows, params) if spots.expression else None
    features = GeneMatrix.of(genes.matrix, is_standardised=True) if genes else torch.as_tensor(spots.given_values)

    # 2. The autoencoder and the first clustering.
    first = yield from part(rounds.cluster(features, "first"), 0.1, 0.45)
    result = AdeptResult(spots, genes.filter if genes else None)
    if genes is None or not params.deg_lists:
        return result.completed(rounds, rounds.conclude([first]))
    yield Progress("Choosing DEG lists", 0.45, preview=result.on_all_spots(first.labels))

    # 3. A clustering for each list of differentially expressed genes.
    del features
    tested = rounds.graph.sample
    deg_lists = choose_deg_lists(genes.matrix[tested].T.tocsr(), first.labels[tested], params)
    bounds, by_list = np.linspace(0.5, 0.85, len(deg_lists) + 1), []
    for index, deg_list in enumerate(deg_lists):
        steps = rounds.cluster(GeneMatrix.of(genes.matrix[:, deg_list.genes]), f"top {deg_list.top}")
        stage = f"Clustering DEG list {index + 1} of {len(deg_lists)}"
        by_list.append((yield from part(steps, bounds[index], bounds[index + 1], stage)))
        result.add_deg_round(deg_list, genes.names, by_list[-1].labels)

    # 4. Imputation by Eq. 7-8, and the final clustering.
    yield Progress("Imputing", 0.85)
    imputed = fill_zeros_by_cluster(genes.matrix[:, deg_lists[-1].genes], [each.labels for each in by_list])
    embedding = yield from part(rounds.embed(imputed, "imputed"), 0.87, 0.97, "Final clustering")
    return result.completed(rounds, rounds.conclude([first, *by_list], embedding))
