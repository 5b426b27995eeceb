"""Running the service's coroutines together, and ending them in good order."""

import asyncio
import signal
from collections.abc import Coroutine, Iterable
from contextlib import suppress
from typing import Any, TypeVar

Job = Coroutine[Any, Any, None]
_Result = TypeVar("_Result")


async def run_beside(work: Iterable[Job], helpers: Iterable[Job]) -> None:
    """Run `helpers` for as long as `work` lasts. An error in any ends all, and is raised."""
    try:
        async with asyncio.TaskGroup() as group:
            helping = [group.create_task(job) for job in helpers]
            await asyncio.wait([group.create_task(job) for job in work])
            for task in helping:
                task.cancel()
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from errors.exceptions[0].__cause__


def until_stopped(main: Coroutine[Any, Any, _Result]) -> _Result | None:
    """Run `main`. Ctrl-C and systemd's stop cancel it, so that it closes its files."""

    async def stoppable() -> _Result | None:
        task, loop = asyncio.create_task(main), asyncio.get_running_loop()
        before = signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(task.cancel))
        try:
            with suppress(asyncio.CancelledError):
                return await task
            return None
        finally:
            signal.signal(signal.SIGTERM, before)

    return asyncio.run(stoppable())
