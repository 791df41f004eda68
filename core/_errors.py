"""The exceptions that users are meant to see."""

from pydantic import ValidationError


class PolycaptionError(Exception):
    """Bad input or a missing model. The message is one line that names the thing and the cause."""


class PhotoError(PolycaptionError):
    """A fault of one photo, after which work on other photos can go on."""


def is_full_gpu(error: BaseException) -> bool:
    """By its name, so that asking does not import torch."""
    return type(error).__name__ == "OutOfMemoryError" and type(error).__module__ == "torch"


def cause(error: BaseException) -> str:
    """What a library's exception says, as one line to put after a file's name."""
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        return f"{where}: {first['msg']}" if where else first["msg"]
    if is_full_gpu(error):
        return "the GPU is out of memory; close other programs that use it, or start with --device cpu"
    if isinstance(error, KeyError):
        return f"{error} is missing or unknown"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return (str(error).strip() or type(error).__name__).splitlines()[0]
