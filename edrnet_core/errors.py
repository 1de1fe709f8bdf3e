"""The one error that users see."""


class EdrnetError(ValueError):
    """Bad input or an unusable set-up. The message names the cause and the fix."""
