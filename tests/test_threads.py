"""`parallel_map` under a real thread allowance."""

import threading
from itertools import count, islice

import pytest
from threadpoolctl import threadpool_limits

from daadapt.threads import parallel_map, thread_count


@pytest.fixture(params=[1, 3])
def threads(request):
    """Replaces the suite's stand-in for the allowance with BLAS's own."""
    with threadpool_limits(request.param):
        yield request.param


def test_as_many_blocks_run_at_once_as_are_allowed(threads):
    together = threading.Barrier(threads, timeout=60)

    def work(item):
        together.wait()
        return item, threading.get_ident(), thread_count()

    items, workers, inner_allowances = zip(*parallel_map(work, range(12)), strict=True)
    assert items == tuple(range(12))
    assert len({*workers}) == threads
    assert {*inner_allowances} == {1}
    assert thread_count() == threads


def test_only_a_few_items_are_taken_ahead(threads):
    source = count()
    results = parallel_map(abs, islice(source, 1000))
    assert next(results) == 0
    results.close()
    assert next(source) <= threads + 1


def test_an_error_reaches_the_caller_and_the_allowance_is_restored(threads):
    with pytest.raises(ZeroDivisionError):
        list(parallel_map(lambda item: 1 / item, [2, 1, 0, 3, 4]))
    assert thread_count() == threads
