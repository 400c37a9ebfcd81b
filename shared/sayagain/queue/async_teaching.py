"""`RemoteLibrary`'s methods as coroutines."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from functools import wraps
from typing import Any, Concatenate

from sayagain.queue.teaching import RemoteLibrary


def _apart[**P, T](
    method: Callable[Concatenate[RemoteLibrary, P], T],
) -> Callable[Concatenate[AsyncTeaching, P], Coroutine[Any, Any, T]]:
    """Run on a thread of its own: a wait for training must not use up the loop's few threads."""

    @wraps(method)
    async def call(self: AsyncTeaching, /, *args: P.args, **kwargs: P.kwargs) -> T:
        executor = ThreadPoolExecutor(1)
        try:
            return await asyncio.wrap_future(executor.submit(method, self._library, *args, **kwargs))
        finally:
            executor.shutdown(wait=False)

    return call


class AsyncTeaching:
    """Each call waits on a thread, and calls `progress` there."""

    def __init__(self, library: RemoteLibrary) -> None:
        self._library = library

    names = _apart(RemoteLibrary.names)
    vocabularies = _apart(RemoteLibrary.vocabularies)
    describe = _apart(RemoteLibrary.describe)
    training = _apart(RemoteLibrary.training)
    create = _apart(RemoteLibrary.create)
    enroll = _apart(RemoteLibrary.enroll)
    add_commands = _apart(RemoteLibrary.add_commands)
    sentences = _apart(RemoteLibrary.sentences)
    set_sentences = _apart(RemoteLibrary.set_sentences)
    take_audio = _apart(RemoteLibrary.take_audio)
    rename = _apart(RemoteLibrary.rename)
    rename_command = _apart(RemoteLibrary.rename_command)
    move_take = _apart(RemoteLibrary.move_take)
    remove = _apart(RemoteLibrary.remove)
    removals = _apart(RemoteLibrary.removals)
    restore = _apart(RemoteLibrary.restore)
    purge = _apart(RemoteLibrary.purge)
    configure = _apart(RemoteLibrary.configure)
    export_archive = _apart(RemoteLibrary.export_archive)
    import_archive = _apart(RemoteLibrary.import_archive)
    evaluate = _apart(RemoteLibrary.evaluate)
    evaluation = _apart(RemoteLibrary.evaluation)
    history = _apart(RemoteLibrary.history)
    history_audio = _apart(RemoteLibrary.history_audio)
    correct = _apart(RemoteLibrary.correct)
    clear_history = _apart(RemoteLibrary.clear_history)
