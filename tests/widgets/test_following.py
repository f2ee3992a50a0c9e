import numpy as np

import napari_adept
from napari_adept.maps.colouring import Colouring
from napari_adept.widgets.figure_window import open_figure_window
from tests.widgets.driving import click, dock, settle, show, type_gene


def test_following_the_image_adds_layers_and_takes_them_away(viewer, clustered):
    session, adept = show(viewer, clustered), dock(viewer, "ADEPT")
    click(adept.genes, "Follow the H&&E")
    settle(adept)
    assert viewer.layers["Domain regions (predicted)"].visible and "hidden spots" in adept.genes.legend.note.text()

    type_gene(adept, "TUM-1")
    layer, (shown,) = viewer.layers["TUM-1 (predicted)"], session.display.maps.values()
    is_drawn = layer.data[..., 3] > 0
    pixels = np.argwhere(is_drawn)[::997]
    xy = np.array([layer.data_to_world(each) for each in pixels])[:, ::-1] / session.layout.world_scale
    values = napari_adept.imputed(clustered, "TUM-1", at=xy).to_numpy()[:, 0]
    expected = Colouring("", values=values, limits=shown.limits).rgba()
    np.testing.assert_allclose(layer.data[tuple(pixels.T)].astype(int), expected, atol=4)
    assert 0.5 < is_drawn.mean() < 0.95 and not viewer.layers["TUM-1 (imputed)"].size.any()

    builder, titles = open_figure_window(adept.workspace, session), []
    napari_adept.session.figure.preview(session, builder.plan, lambda page: titles.extend(t.title for t in page._tiles))
    builder.hide()
    settle(adept)
    assert titles == ["ADEPT domains (predicted)", "TUM-1 (predicted)"]

    session.align_image(session.sample.sections[0], swap_axes=True, shift_x=500)
    settle(adept)
    assert "does not help to predict" in adept.genes.legend.note.text()
    click(adept.genes, "Follow the H&&E")
    settle(adept)
    assert not layer.visible and viewer.layers["TUM-1 (imputed)"].size.all()
    session.close(discard=True)
