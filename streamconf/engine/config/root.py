"""The whole config, and reading it."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import field, inspect

from streamconf.calibration.methods import METHODS
from streamconf.calibration.settings import Settings
from streamconf.engine.config.classification import ClassificationSettings
from streamconf.engine.config.kafka import KafkaSettings
from streamconf.engine.config.metrics import MetricsSettings
from streamconf.engine.config.outliers import OutlierSettings
from streamconf.engine.config.refit import LocalizedSettings, PointSettings, RefitSettings
from streamconf.engine.config.replay import ReplaySettings
from streamconf.engine.config.sections import Fields, JoinSettings, LearnerSettings
from streamconf.errors import SettingError
from streamconf.storage.files import FilePath
from streamconf.validation import suggestion

_COMPLAINT = re.compile(r"(?P<what>.*?)(?: - at `\$\.(?P<where>[^`]*)`)?", re.DOTALL)
_UNKNOWN_FIELD = re.compile(r"Object contains unknown field `(.*)`", re.DOTALL)
_UNKNOWN_VALUE = re.compile(r"Invalid (?:enum )?value '(.*)'", re.DOTALL)


class Config(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    task: str = "regression"
    calibration: Settings = field(default_factory=Settings)
    fields: Fields = field(default_factory=Fields)
    join: JoinSettings = field(default_factory=JoinSettings)
    learner: LearnerSettings | None = None
    refit: RefitSettings | None = None
    localized: LocalizedSettings | None = None
    classification: ClassificationSettings = field(default_factory=ClassificationSettings)
    outliers: OutlierSettings = field(default_factory=OutlierSettings)

    replay: ReplaySettings = field(default_factory=ReplaySettings)
    kafka: KafkaSettings = field(default_factory=KafkaSettings)
    metrics: MetricsSettings = field(default_factory=MetricsSettings)

    def __post_init__(self) -> None:
        for name in ("refit", "localized"):
            if getattr(self, name) and self.task != name:
                raise SettingError(f'[{name}] needs task = "{name}" at the top')

    @property
    def points(self) -> PointSettings | None:
        """The section of a task that reads features itself."""
        return self.refit or self.localized


def load_config(path: FilePath) -> Config:
    try:
        return parse_config(Path(path).read_text(encoding="utf-8-sig"))
    except (SettingError, UnicodeDecodeError) as error:
        raise SettingError(f"{path}: {error}") from None


def parse_config(toml: str) -> Config:
    """
    >>> parse_config("[calibration]\\nwindwo = 500")
    Traceback (most recent call last):
    streamconf.errors.SettingError: calibration.windwo is not a setting; did you mean 'window'?
    """
    try:
        given = tomllib.loads(toml)
    except (ValueError, RecursionError) as error:
        raise SettingError(f"this is not valid TOML: {error}") from None
    try:
        config = msgspec.convert(given, Config)
    except msgspec.ValidationError as error:
        raise SettingError(_explain(str(error))) from None
    config.calibration.resolved()
    return config


def _explain(complaint: str) -> str:
    """Reword msgspec's complaint, with a suggestion for a name that it does not know."""
    match: Any = _COMPLAINT.fullmatch(complaint)
    what, where = match["what"], match["where"] or ""
    settings = dict(_settings(inspect.type_info(Config), ""))
    if unknown := _UNKNOWN_FIELD.fullmatch(what):
        parts = [path.rpartition(".") for path in settings]
        homes = [
            f"[{home}]" if home else "the top" for home, _, name in parts if name == unknown[1]
        ]
        siblings = [name for home, _, name in parts if home == where]
        hint = f"it belongs at {' or '.join(homes)}" if homes else suggestion(unknown[1], siblings)
        return f"{where}.{unknown[1]} is not a setting; {hint}".lstrip(".")
    if unknown := _UNKNOWN_VALUE.fullmatch(what):
        kinds = _alternatives(settings[where]) if where in settings else []
        choices = [str(value) for kind in kinds for value in getattr(kind, "values", ())]
        return f"{where} cannot be {unknown[1]!r}; {suggestion(unknown[1], choices or METHODS)}"
    return f"{where}: {what}" if where else what


def _settings(kind: inspect.Type, prefix: str) -> Iterator[tuple[str, inspect.Type]]:
    """The dotted path and the type of every setting and section."""
    for alternative in _alternatives(kind):
        for member in alternative.fields if isinstance(alternative, inspect.StructType) else ():
            yield prefix + member.name, member.type
            yield from _settings(member.type, f"{prefix}{member.name}.")


def _alternatives(kind: inspect.Type) -> list[inspect.Type]:
    return list(kind.types) if isinstance(kind, inspect.UnionType) else [kind]
