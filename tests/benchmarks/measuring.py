"""Time, peak memory and tables for the benchmarks."""

import threading
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pandas as pd
import psutil


class Measured:
    """A context with `seconds`, and the process's peak resident memory in `gigabytes`."""

    def __enter__(self):
        self.gigabytes, self._over = 0.0, threading.Event()
        self._watcher = threading.Thread(target=self._watch)
        self._watcher.start()
        self._start = time.perf_counter()
        return self

    def _watch(self):
        while True:
            self.gigabytes = max(self.gigabytes, psutil.Process().memory_info().rss / 1e9)
            if self._over.wait(0.02):
                return

    def __exit__(self, *_):
        self.seconds = time.perf_counter() - self._start
        self._over.set()
        self._watcher.join()


def in_fresh_process(function, *arguments):
    """So that one method's memory and threads do not count against the next."""
    with ProcessPoolExecutor(1, get_context("spawn"), initializer=warnings.simplefilter, initargs=("ignore",)) as pool:
        return pool.submit(function, *arguments).result()


def show(title, table):
    print(f"\n{title}\n{pd.DataFrame(table).round(3).to_string()}", flush=True)
