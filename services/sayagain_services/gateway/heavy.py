"""Work that would hold up the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

_thread = ThreadPoolExecutor(1)  # One job at a time bounds the memory, and leaves live audio its CPU.


async def in_turn[*Args, T](function: Callable[[*Args], T], *args: *Args) -> T:
    return await asyncio.get_running_loop().run_in_executor(_thread, function, *args)
