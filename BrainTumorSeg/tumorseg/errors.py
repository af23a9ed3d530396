"""The one error that is the user's to fix."""


class InputError(Exception):
    """A problem with input or options. The message is one line that names the cause."""
