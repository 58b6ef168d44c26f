"""Work on the next few blocks of a table at once."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor


def map_ahead[Block, Result](
    function: Callable[[Block], Result], blocks: Iterable[Block], n_ahead: int
) -> Iterator[Result]:
    """As `map`, on threads. `Executor.map` would load all the blocks first."""
    if n_ahead < 2:
        yield from map(function, blocks)
        return
    running: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(n_ahead) as pool:
        for block in blocks:
            running.append(pool.submit(function, block))
            if len(running) > n_ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
