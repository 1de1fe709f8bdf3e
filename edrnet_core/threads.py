"""Overlapping work with other threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")


def started_ahead(
    work: Callable[[T], U], items: Iterable[T], workers: int, ahead: int
) -> Iterator[tuple[T, Future[U]]]:
    """Each item in order, with the future of its work. The work on the next `ahead` items has been submitted too."""
    pool = ThreadPoolExecutor(workers)
    pending: deque[tuple[T, Future[U]]] = deque()
    try:
        for item in items:
            pending.append((item, pool.submit(work, item)))
            if len(pending) > ahead:
                yield pending.popleft()
        yield from pending
    finally:
        pool.shutdown(cancel_futures=True)
