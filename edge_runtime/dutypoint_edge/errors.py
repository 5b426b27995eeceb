"""The errors that users see. Each message names the cause and the remedy in a line or two."""


class DutypointError(Exception):
    """Base of every error that is reported without a traceback."""

    exit_status = 2


class MismatchError(DutypointError):
    """A comparison or a scenario failed."""

    exit_status = 1


class InputError(DutypointError):
    """A file, an option or a value cannot be used."""

    exit_status = 2


class RigError(DutypointError):
    """A port, an emulator or a toolchain is broken or missing."""

    exit_status = 3
