"""What can go wrong for a user. Each message is one line: the file, the cause and the way out."""


class StandoutError(Exception):
    """A fault in what was given to standout, not in standout."""


class OptionError(StandoutError, ValueError):
    """The call is wrong: an option, a model, a device or a recipe."""


class InputError(StandoutError, ValueError):
    """A photo, a video or a data set cannot be read."""


class TooLargeError(InputError):
    """The input is past a stated limit."""


class NoSubjectError(StandoutError):
    """The photo has no subject to cut out or crop to."""
