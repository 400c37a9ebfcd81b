"""`Link` for asyncio."""

import asyncio
from typing import Any

import redis
import redis.asyncio

from sayagain.queue.link import OPTIONS, Command, Script, explain, spell


class AsyncLink:
    """One connection, for one task at a time."""

    def __init__(self, url: str) -> None:
        self._connection = redis.asyncio.ConnectionPool.from_url(url, **OPTIONS).make_connection()  # type: ignore[no-untyped-call]
        self._known: set[Script] = set()

    async def run(self, *commands: Command) -> list[Any]:
        """Each reply, or the error that stands for it."""
        connection, replies, cancels = self._connection, list[Any](), _cancels()
        try:
            if connection.is_connected and await self._is_stale():
                await self.close()
            packed = connection.pack_commands([spell(command, self._known) for command in commands])
            await connection.send_packed_command(packed, check_health=False)
            if _cancels() > cancels:  # On Python 3.11, a cancellation that lands as a send ends is swallowed.
                raise asyncio.CancelledError
            for _ in commands:
                try:
                    replies.append(await connection.read_response())
                except redis.ResponseError as error:
                    self._known.clear()
                    replies.append(explain(error))
        except redis.RedisError as error:
            await self.close()
            replies += [explain(error) for _ in commands[len(replies) :]]
        return replies

    async def _is_stale(self) -> bool:
        try:
            return bool(await self._connection.can_read())
        except redis.ConnectionError:
            return True

    async def close(self) -> None:
        self._known.clear()
        await self._connection.disconnect(nowait=True)


def _cancels() -> int:
    task = asyncio.current_task()
    return task.cancelling() if task else 0
