"""The one exception that users are meant to read."""


class TrajcacheError(Exception):
    """A problem that the user can fix. The message names the file or setting, the cause and the fix."""
