"""What a set calibrator needs besides a calibrator's settings; `[classification]` in a config."""

from collections.abc import Mapping
from typing import Any

import msgspec

from streamconf.calibration.methods import ACI, Auto, Split
from streamconf.calibration.sets.classes import Class, Classes
from streamconf.calibration.sets.scores import SCORES, AnyScore
from streamconf.calibration.settings import Settings
from streamconf.errors import InputError, SettingError
from streamconf.kernels.state import LARGEST_WEIGHT
from streamconf.storage.score_window import checked_window
from streamconf.validation import checked_flag, is_number, require_choice, whole_number

MOST_CLASSES = 100_000


class SetSettings(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """As the user gave them, until `resolved` has checked them."""

    score: str | AnyScore = "lac"
    classes: tuple[Class, ...] = ()
    class_conditional: bool = False
    label_shift: str | dict[Any, float] | None = None
    shift_window: int = 250
    max_classes: int = 10_000

    @property
    def chosen_score(self) -> AnyScore:
        if isinstance(self.score, AnyScore):
            return self.score
        require_choice("score", self.score, SCORES)
        return SCORES[self.score]()

    def resolved(self) -> "SetSettings":
        if self.class_conditional and self.label_shift is not None:
            raise SettingError("class_conditional sets withstand label shift; drop label_shift")
        limit = whole_number("max_classes", self.max_classes, 1, MOST_CLASSES)
        return SetSettings(
            score=self.chosen_score,
            classes=_checked_classes("classes", self.classes, limit),
            class_conditional=checked_flag("class_conditional", self.class_conditional),
            label_shift=_checked_shift(self.label_shift, limit),
            shift_window=checked_window(self.shift_window, "shift_window"),
            max_classes=limit,
        )

    def for_thresholds(self, given: Settings) -> Settings:
        """The settings of the one-sided calibrator that sees the true class's score."""
        if given.score or given.side != "both" or tuple(given.limits) != (None, None):
            raise SettingError(
                "score, side and limits under [calibration] are for intervals; "
                "a class score goes under [classification]"
            )
        method, on_drift = given.chosen_method, given.on_drift
        if self.label_shift is not None:
            method = Split() if isinstance(method, Auto) else method
            recalibrates = on_drift in ("reweight", "reset")
            if not isinstance(method, Split) or recalibrates or given.pool or given.max_age:
                raise SettingError(
                    'label_shift sets the weights of a plain window: it needs the method "split", '
                    'no pool or max_age, and on_drift "report" or none'
                )
        elif isinstance(method, Auto):
            # Auto's learnt centre and scale are for errors in a label's units.
            method, on_drift = ACI(), method.default_on_drift if on_drift == "default" else on_drift
        if self.class_conditional and given.pool:
            raise SettingError("a pool would mix the classes of class_conditional; drop one")
        return msgspec.structs.replace(given, method=method, side="upper", on_drift=on_drift)


def _checked_classes(name: str, classes: Any, limit: int) -> tuple[Class, ...]:
    try:
        distinct = Classes(limit).unknown(classes)
        if isinstance(classes, str) or len(distinct) < len(classes):
            raise InputError("it must list each class once")
    except (InputError, TypeError) as error:
        raise SettingError(f"{name}: {error}") from None
    return tuple(distinct)


def _checked_shift(shift: Any, limit: int) -> Any:
    if shift is None or (isinstance(shift, str) and shift == "estimate"):
        return shift
    if not isinstance(shift, Mapping) or not all(
        is_number(weight) and 0 <= float(weight) <= LARGEST_WEIGHT for weight in shift.values()
    ):
        raise SettingError(
            'label_shift must be "estimate", or give each class its new share divided by its old; '
            f"got {shift!r:.80}"
        )
    names = _checked_classes("label_shift", shift, limit)
    return dict(zip(names, map(float, shift.values()), strict=True))
