"""The sections of the tasks that keep a window of points. `[calibration]` has its size."""

from typing import Any

import msgspec

from streamconf.errors import SettingError


class PointSettings(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    features: tuple[str, ...]  # the numeric columns of a file, or features of a message
    method: str

    def __post_init__(self) -> None:
        if not 0 < len(set(self.features)) == len(self.features):
            raise SettingError(f"features must name each feature once; got {list(self.features)}")


class RefitSettings(PointSettings, kw_only=True):
    """`[refit]`: a setting that is left out has the default of the library's class."""

    method: str = ""
    folds: int | None = None
    splits: int | None = None
    penalty: float | None = None  # this and the next are for the built-in ridge regression
    intercept: bool | None = None
    model: str | None = None  # "module:factory", of a regressor to refit instead
    options: dict[str, Any] | None = None
    grid: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.method = self.method or ("cv+" if self.model else "full")
        for name in ("penalty", "intercept") if self.model else ("options", "grid"):
            if getattr(self, name) is not None:
                raise SettingError(f"{name} {'cannot go with' if self.model else 'needs'} a model")


class LocalizedSettings(PointSettings, kw_only=True):
    """`[localized]`."""

    bandwidth: float | tuple[float, ...]
    method: str = "localized"
    smoothed: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.bandwidth, tuple) and len(self.bandwidth) != len(self.features):
            raise SettingError("bandwidth must be one number, or a list with one for each feature")
