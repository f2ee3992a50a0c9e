"""Stands in for the window's threads, so that a test decides when each job takes its steps."""


class SteppedHost:
    def __init__(self):
        self.waiting = []

    def launch(self, job, deliver):
        self.waiting.append((job.work(), deliver))

    def ask(self, question):
        return None

    def advance(self, until=lambda news: False):
        """The oldest job, to its end or to the first report that `until` accepts."""
        reports, deliver = self.waiting[0]
        for report in reports:
            deliver(report)
            if until(report[1]):
                return
        del self.waiting[0]

    def finish(self):
        while self.waiting:
            self.advance()
