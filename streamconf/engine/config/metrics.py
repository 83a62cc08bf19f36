"""The `[metrics]` section: where Prometheus finds the metrics, and how many keys they name."""

from typing import Annotated
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta

from streamconf.errors import SettingError

MAX_SHOWN_KEYS = 500
PUSH_USERNAME, PUSH_PASSWORD = "STREAMCONF_PUSH_USERNAME", "STREAMCONF_PUSH_PASSWORD"

_Name = Annotated[str, Meta(min_length=1, max_length=200)]
_Seconds = Annotated[float, Meta(ge=0.1, le=86_400)]


class MetricsSettings(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    listen: bool = True
    host: _Name = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65_535)] = 9464  # 0 takes any free one
    stall_seconds: _Seconds = 300.0

    worst_keys: Annotated[int, Meta(ge=0, le=MAX_SHOWN_KEYS)] = 20

    push_gateway: str | None = None
    push_interval_seconds: _Seconds = 15.0
    job: _Name | None = None
    instance: _Name | None = None

    def __post_init__(self) -> None:
        if self.push_gateway is not None:
            self.push_gateway = _checked_gateway(self.push_gateway)


def _checked_gateway(address: str) -> str:
    """
    >>> _checked_gateway("localhost:9091")
    'http://localhost:9091'
    """
    if "@" in address:
        raise SettingError(
            f"push_gateway must hold no password: set {PUSH_USERNAME} and {PUSH_PASSWORD}"
        )
    url = address if "://" in address else f"http://{address}"
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or any(character in url for character in " ?#"):
        raise SettingError(
            f"push_gateway must be a URL such as http://localhost:9091; got {address!r:.80}"
        )
    return url
