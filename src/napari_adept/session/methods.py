"""The two methods as jobs of a session. Each works on a frozen value, and hands its result to the session to write.

Nothing heavy is imported until a job needs it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from napari_adept import adept, analysis, sae
from napari_adept.errors import NO_STRUCTURE, InputError
from napari_adept.parameters.adept import AdeptParameters
from napari_adept.parameters.sae import SaeParameters
from napari_adept.progress import Progress, Steps
from napari_adept.session.jobs import IMPUTE, RECUT, RUN, SPLIT, SUGGEST, Job
from napari_adept.session.loading import loading

if TYPE_CHECKING:
    from napari_adept.adept.recut import Cut, Recutter
    from napari_adept.adept.result import AdeptResult
    from napari_adept.adept.stability import Stability
    from napari_adept.data.domains import Domains
    from napari_adept.data.run import Run
    from napari_adept.sae.result import SaeResult
    from napari_adept.session.session import Session


def cluster(session: Session, params: AdeptParameters) -> None:
    sample = session.sample

    def steps() -> Steps[AdeptResult]:
        yield from loading("adept.pipeline")
        return (yield from adept.run_adept(sample, params))

    def store(result: AdeptResult) -> None:
        notes = list(result.record["notes"])
        if NO_STRUCTURE in notes:  # the panel keeps that warning on view
            notes[0] = "Found no spatial structure."
        else:
            notes.insert(0, f"Found {len(result.domains.names)} domains.")
        session.apply("run", lambda adata: result.store(adata, keep_earlier=True), " ".join(notes))

    session.start(Job(RUN, steps, store, session.display.show_preview, session.display.withdraw_preview))


def recut(session: Session, n_domains: int) -> None:
    run = session.run

    def steps() -> Steps[Cut]:
        recutter = yield from _recutter(session, run)
        yield Progress(f"Cutting into {n_domains} domains", 0.3)
        return recutter.cut(n_domains)

    def store(cut: Cut) -> None:
        from napari_adept.data.depth_domains import depth_note

        session.apply("re-cut", cut.store)
        if notes := depth_note(session.run.require_domains(), cut.depth_pairs):
            session.jobs.say(" ".join([*notes, session.jobs.message.text]).strip())

    session.start(Job(RECUT, steps, store))


def suggest(session: Session) -> None:
    """Measure how stable each number of domains is, and cut to the best."""
    run = session.run

    def steps() -> Steps[Stability]:
        return (yield from (yield from _recutter(session, run)).stability())

    def store(stability: Stability) -> None:
        session.add(stability.store)
        recut(session, stability.suggestion)

    session.start(Job(SUGGEST, steps, store))


def split(session: Session, name: str, n_parts: int) -> None:
    """Run ADEPT inside one domain."""
    run, domains = session.run, session.run.require_domains()
    inside = domains.codes == domains.code_of(name)
    params = (run.fit.params if run.fit else AdeptParameters()).model_copy(
        update={"n_domains": n_parts, "auto_domains": False}
    )
    features = adept.Features.read(session.adata, run.fit.use_rep if run.fit else None)

    def steps() -> Steps[AdeptResult]:
        yield from loading("adept.pipeline")
        return (yield from adept.run_adept(run.sample, params, features, inside))

    def store(result: AdeptResult) -> None:
        def change(now: Domains) -> Domains:
            code = now.codes[inside.argmax()]
            if code < 0 or not np.array_equal(now.codes == code, inside):
                raise InputError(f"The spots of {name} changed while it was being split: split it again.")
            return analysis.edits.split(now, now.names[code], result.domains.codes)

        session.edit(change, "split")
        if NO_STRUCTURE in result.record["notes"]:
            session.jobs.say(f"Expression is the same all over {name}, so its parts are probably noise.", True)

    session.start(Job(SPLIT, steps, store))


def impute(session: Session, params: SaeParameters) -> None:
    sample = session.sample

    def steps() -> Steps[SaeResult]:
        yield from loading("sae.pipeline")
        return (yield from sae.run_sae_impute(sample, params))

    def store(result: SaeResult) -> None:
        session.add(result.store)
        session.display.show_sae_gene(
            next((gene for gene in session.display.view.genes if gene in sample.expression.genes), None)
            or result.model.most_patterned_gene()
        )

    session.start(Job(IMPUTE, steps, store))


def _recutter(session: Session, run: Run) -> Steps[Recutter]:
    stamp = run.require_fit().stamp
    yield from loading("adept.recut")
    return session.recutter.get(stamp) or session.recutter.keep(stamp, adept.Recutter(run))
