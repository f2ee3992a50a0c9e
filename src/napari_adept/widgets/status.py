"""What every dock shows of the current sample: its jobs and messages, and whether its work is saved."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from qtpy.QtWidgets import QHBoxLayout, QLabel, QProgressBar, QVBoxLayout, QWidget

from napari_adept.session.jobs import SAVE, Job, JobQueue
from napari_adept.widgets.parts import Text, button, fill, row, stack
from napari_adept.widgets.saving import ask_and_save
from napari_adept.widgets.workspace import Workspace


class _JobRow(QWidget):
    def __init__(self, queue: JobQueue, job: Job) -> None:
        super().__init__()
        self.bar, self.stage, self._job = QProgressBar(), Text(), job
        self.bar.setFixedSize(110, 14)
        self.bar.setTextVisible(False)
        self.stage.setWordWrap(False)
        self._cancel = button("Cancel", partial(queue.cancel, job))
        fill(QHBoxLayout(self), self.bar, self.stage, self._cancel).setStretchFactor(self.stage, 1)

    def refresh(self) -> None:
        self.stage.say(self._job.progress.stage)
        self.bar.setValue(round(100 * self._job.progress.fraction))
        self._cancel.enabled = not self._job.progress.is_final


class JobStatus(QWidget):
    """A bar for each job, and the last message."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.rows: dict[Job, _JobRow] = {}
        self.message, self._bars = Text(), stack()
        self.override_button = button("", lambda: self._speaker.overrule())
        fill(QVBoxLayout(self), self._bars, self.message, self.override_button)
        for signal in (workspace.session_changed, workspace.status_changed, workspace.progressed):
            signal.connect(self.refresh)
        self.refresh()

    @property
    def _speaker(self) -> JobQueue:
        queues = self._workspace.queues
        return next((queue for queue in queues if queue.message.text), queues[-1])

    def refresh(self) -> None:
        running = {job: queue for queue in self._workspace.queues for job in queue.running}
        for job in self.rows.keys() - running.keys():
            (ended := self.rows.pop(job)).hide()
            ended.deleteLater()
        for job, queue in running.items():
            if job not in self.rows:
                self.rows[job] = _JobRow(queue, job)
                self._bars.layout().addWidget(self.rows[job])
                self.rows[job].show()
            self.rows[job].refresh()
        self._bars.setVisible(bool(running))
        message = self._speaker.message
        self.message.say(message.text, message.is_problem)
        self.override_button.text = message.override[0] if message.override else ""
        self.override_button.native.setVisible(message.override is not None)


class WorkBar(QWidget):
    """Undo, Redo, Save and the figure, the mark of unsaved work, and the offer of work from before a crash."""

    def __init__(self, workspace: Workspace, open_figure: Callable[[], object]) -> None:
        super().__init__()
        self._workspace = workspace
        self.undo_button = button("Undo", workspace.undo)
        self.redo_button = button("Redo", workspace.redo)
        self.save_button = button(
            "Save…",
            workspace.asking(partial(ask_and_save, self)),
            "An .h5ad with the image, the results and your edits",
        )
        self.unsaved_mark, self.notice = QLabel("● Unsaved"), Text()
        self.unsaved_mark.setStyleSheet("color: #d98200")
        self._answers = row(
            button("Recover", workspace.asking(lambda session: session.recover())),
            button("Discard", workspace.asking(lambda session: session.decline_offer()), "Delete that work"),
        )
        self.figure_button = button("Make a figure…", open_figure)
        buttons = row(self.undo_button, self.redo_button, self.save_button, self.unsaved_mark, None, self.figure_button)
        fill(QVBoxLayout(self), buttons, self.notice, self._answers)
        for signal in (workspace.session_changed, workspace.status_changed):
            signal.connect(self.refresh)
        self.refresh()

    def refresh(self) -> None:
        session = self._workspace.session
        undone, redone = session.history.next_actions if session else ("", "")
        for control, action, keys in (self.undo_button, undone, "Ctrl+Z"), (self.redo_button, redone, "Ctrl+Shift+Z"):
            control.enabled = bool(action)
            control.tooltip = f"{control.text} the {action} ({keys})" if action else ""
        self.save_button.enabled = session is not None and not session.jobs.find(SAVE)
        self.figure_button.enabled = session is not None
        self.unsaved_mark.setVisible(is_unsaved := session is not None and session.is_unsaved)
        offer = session.offer if session else None
        is_at_risk = is_unsaved and session is not None and session.recovery.has_failed
        risk = "No copy of your work could be kept in case of a crash, perhaps as the disk is full: save it soon."
        self.notice.say(offer.description if offer else risk if is_at_risk else "", is_problem=True)
        self._answers.setVisible(offer is not None)
