"""The one exception that users are meant to see."""


class InputError(Exception):
    """Input that cannot be used. The message is one line: where, what is wrong, and the cure."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)
