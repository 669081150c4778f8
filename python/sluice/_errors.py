"""An exception for each of the library's failures."""

import builtins


class Error(RuntimeError):
    """Any failure. One of no narrower kind is the vendor's, which the message names."""


class InvalidError(Error, ValueError):
    """A bad option or argument, or a stream that was given back."""


class NoDeviceError(Error):
    """The device is absent, out of range or not accessible."""


class OutOfMemoryError(Error):
    """Memory, threads or descriptors ran out."""


class TimeoutError(Error, builtins.TimeoutError):
    """Time ran out."""


class BusyError(Error):
    """Something is still in use, or being captured into a graph."""


class ClosedError(Error):
    """The pool was closed."""


class UnsupportedError(Error):
    """This pool, backend or driver cannot do that."""


class DeviceLostError(Error):
    """The device has failed, and the process must restart."""


class DiscardedError(Error):
    """With submit="graph": the stream's recorded work was destroyed, and did not run."""


class ForkedError(Error):
    """The pool belongs to the parent process."""


_BY_STATUS: dict[str, type[Error]] = {
    "SLUICE_ERR_INVALID": InvalidError,
    "SLUICE_ERR_NO_DEVICE": NoDeviceError,
    "SLUICE_ERR_NO_MEMORY": OutOfMemoryError,
    "SLUICE_ERR_TIMEOUT": TimeoutError,
    "SLUICE_ERR_BUSY": BusyError,
    "SLUICE_ERR_CLOSED": ClosedError,
    "SLUICE_ERR_UNSUPPORTED": UnsupportedError,
    "SLUICE_ERR_DEVICE_LOST": DeviceLostError,
    "SLUICE_ERR_FORKED": ForkedError,
    "SLUICE_ERR_DISCARDED": DiscardedError,
}


def error_for(status: str, message: str) -> Error:
    return _BY_STATUS.get(status, Error)(message)


def unknown_keyword(
    function: str, *names: str, known: tuple[str, ...] = ("priority", "timeout", "tag", "urgent")
) -> TypeError:
    """By default, for the arguments of an acquire."""
    import difflib

    nearest = ["priority"] if names[0] == "urgent" else difflib.get_close_matches(names[0], known, 1)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"it takes {', '.join(known)}"
    return TypeError(f"{function}() got an unexpected keyword argument {names[0]!r}: {hint}")
