"""The one error that sayagain raises on purpose."""


class SayagainError(Exception):
    """A stable `code` for programs, and a sentence that tells a person what to do."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message
