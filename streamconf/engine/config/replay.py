"""The `[replay]` section."""

import msgspec


class ReplaySettings(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    pass
