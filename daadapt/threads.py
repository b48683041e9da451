"""Running blocks of work on the cores that this process may use."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any

FEWEST_ROWS = 4096  # for less work, finding BLAS and starting threads costs more than it saves


@cache
def _blas() -> Any:
    import numpy  # noqa: F401  (loads the BLAS that the controller looks for)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def thread_count() -> int:
    """The thread allowance: BLAS's own, which follows OMP_NUM_THREADS and the CPU affinity."""
    counts: list[int] = [library["num_threads"] for library in _blas().info()]
    return min(counts or [os.process_cpu_count() or 1])


def parallel_map[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """`map` over threads, in order, holding only a few results at a time.

    BLAS runs on one thread meanwhile, so that the elementwise steps between products run in
    parallel too and the allowance still holds. For the same reason a nested call is serial.
    """
    threads = thread_count()
    if threads == 1:
        yield from map(work, items)
        return
    with _blas().limit(limits=1), ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def for_each[Item](work: Callable[[Item], None], items: Iterable[Item], rows: int) -> None:
    """Runs `work` on items that hold so many rows in all: on threads, if they are worth it."""
    list(parallel_map(work, items) if rows >= FEWEST_ROWS else map(work, items))
