"""The error that bad input causes."""


class DaadaptError(Exception):
    """A fault that the user can mend. The message names the culprit and the remedy."""
