"""`Link` for asyncio."""

from typing import Any

import redis
import redis.asyncio
from redis.exceptions import NoScriptError

from sayagain.queue.link import OPTIONS, Command, explain, spell
from sayagain.queue.scripts import Script


class AsyncLink:
    """For one task at a time, which keeps one connection."""

    def __init__(self, url: str) -> None:
        self._pool = redis.asyncio.ConnectionPool.from_url(url, **OPTIONS)
        self._connection = self._pool.get_available_connection()  # type: ignore[no-untyped-call]
        self._loaded: set[Script] = set()

    async def run(self, *commands: Command) -> list[Any]:
        """Each reply, or the error that stands for it."""
        connection, replies = self._connection, list[Any]()
        try:
            await self._pool.ensure_connection(connection)
            packed = connection.pack_commands([spell(command, self._loaded) for command in commands])
            await connection.send_packed_command(packed, check_health=False)
            for _ in commands:
                try:
                    replies.append(await connection.read_response())
                except redis.ResponseError as error:
                    replies.append(error)
        except redis.RedisError as error:
            await self.close()
            replies += [error] * (len(commands) - len(replies))
        for index, reply in enumerate(replies):
            if isinstance(reply, NoScriptError):  # Redis has restarted, and the script did not run.
                self._loaded.clear()
                (replies[index],) = await self.run(commands[index])
            elif isinstance(reply, redis.RedisError):
                replies[index] = explain(reply)
        return replies

    async def close(self) -> None:
        self._loaded.clear()
        await self._connection.disconnect(nowait=True)
