"""Progress on stderr: a bar on a terminal, an occasional log line elsewhere."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger(__name__)

SECONDS_BETWEEN_LINES = 15.0


@contextmanager
def progress(description: str, total: float) -> Iterator[Callable[[float], object]]:
    """Yields a function to call with each amount of work done, out of `total`."""
    if sys.stderr.isatty() and log.isEnabledFor(logging.INFO):
        from tqdm import tqdm

        layout = "{l_bar}{bar}| {elapsed}<{remaining}"
        with tqdm(desc=description, total=total, delay=1, leave=False, bar_format=layout) as bar:
            yield bar.update
        return

    done, last_line = 0.0, time.monotonic()

    def advance(amount: float) -> None:
        nonlocal done, last_line
        done += amount
        if time.monotonic() - last_line >= SECONDS_BETWEEN_LINES:
            log.info("%s: %.0f%%", description, 100 * done / total)
            last_line = time.monotonic()

    yield advance
