"""The errors that streamconf raises on purpose."""


class StreamconfError(Exception):
    """Something that the user can mend; the message says how."""


class SettingError(StreamconfError, ValueError):
    """A parameter or a config setting is wrong."""


class InputError(StreamconfError, ValueError):
    """An event, a row or an argument was refused. No state has changed."""


class StateError(StreamconfError, ValueError):
    """Stored state is damaged, comes from a newer release or does not fit the settings."""
