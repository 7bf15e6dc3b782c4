"""The errors that bad input raises. The command line shows them without a traceback."""


class InputError(ValueError):
    """Data, a file or a setting that cannot be used; the message names the cause."""


class SettingError(InputError, TypeError):
    """A setting of the wrong type or out of range. Like scikit-learn's, it is of both kinds."""
