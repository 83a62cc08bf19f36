"""The `[metrics]` section."""

import msgspec


class MetricsSettings(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    pass
