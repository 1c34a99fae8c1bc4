"""The errors that users are meant to read."""


class PointSecError(Exception):
    """Bad input or set-up. The text is one line that names the cause and holds no secret."""


class CloudError(PointSecError):
    """A cloud, cloud file or bag that cannot be used."""


class KeyFileError(PointSecError):
    """A key that is missing, unreadable or unsafe."""


class RefusedError(PointSecError):
    """A protected message that must not be believed, or cannot be opened."""
