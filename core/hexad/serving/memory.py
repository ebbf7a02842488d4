"""Give freed memory back to the system. glibc would keep each thread's peak for ever."""

import asyncio
import ctypes
from contextlib import suppress

import psutil

SLACK = 32 * 2**20  # bytes over the least that was seen, from which a process is trimmed


def trim() -> None:
    """Release the allocator's free pages, where it is glibc's."""
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)


async def keep_trimmed() -> None:
    """Until cancelled, `trim` every second in which the process is larger than it has been."""
    process = psutil.Process()
    least = process.memory_info().rss
    while True:
        await asyncio.sleep(1)
        if (size := process.memory_info().rss) > least + SLACK:
            await asyncio.to_thread(trim)
        least = min(least, size)
