"""The one exception that users are meant to see."""


class InputError(Exception):
    """Input that cannot be used. The message is one line: where, what is wrong, and the cure."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


EXPECTED = (InputError, OSError, MemoryError)


def explain(error: BaseException) -> str:
    """The one line that a user sees for an error of the `EXPECTED` kinds."""
    if isinstance(error, MemoryError):
        return "out of memory; use a smaller model, or give the job more"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)
