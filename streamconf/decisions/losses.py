"""What a risk controller keeps small. Each loss depends on one margin, and larger is safer."""

import functools
import math
from typing import Any, ClassVar, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamconf.calibration.ranges import FINITE, POSITIVE, SCORE, SHARE, Range
from streamconf.errors import InputError, SettingError
from streamconf.kernels.views import Floats
from streamconf.validation import checked_flag

_MOST_MARGINS = 10_000


class Loss(msgspec.Struct, frozen=True, dict=True, tag_field="name"):
    """`grid` holds the margins to choose from, in rising order.

    `checked` and `curves` take many events, along the first axis.
    """

    grid: tuple[float, ...]

    def __post_init__(self) -> None:
        try:
            grid = SCORE.column("grid", self.grid)
        except InputError as error:
            raise SettingError(str(error)) from None
        if not (2 <= len(grid) <= _MOST_MARGINS and (grid[1:] > grid[:-1]).all()):
            raise SettingError(f"grid must hold 2 to {_MOST_MARGINS:,} margins, in rising order")
        msgspec.structs.force_setattr(self, "grid", tuple(grid.tolist()))

    @functools.cached_property
    def margins(self) -> Floats:
        return np.array(self.grid)

    def checked(self, predictions: Any) -> Any:
        return None

    def output(self, prediction: Any, margin: float) -> Any:
        return None

    def curves(self, predictions: Any, y: Any) -> Floats:
        """Each event's loss at each margin, as a share of the largest possible."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self.grid)} margins)"


class MissedLabels(Loss, frozen=True, tag="missed_labels"):
    """The share of an event's true labels that its set leaves out, or 0 if it has none.

    The prediction holds a probability for each label, and the output is True for those of at
    least `1 - margin`. The outcome is True for each label that the event has.
    """

    grid: tuple[float, ...] = tuple(step / 200 for step in range(201))
    bound: ClassVar[float] = 1.0
    monotone: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.grid[-1] < 1:
            raise SettingError("grid must reach 1, the margin that keeps everything")

    def checked(self, predictions: Any) -> Floats:
        return SHARE.array("y_pred", predictions)

    def output(self, prediction: Floats, margin: float) -> NDArray[np.bool_]:
        return prediction >= 1 - margin

    def curves(self, predictions: Floats, y: Any) -> Floats:
        truth = _same_shape(SHARE.array("y", y), predictions.shape)
        events, items = np.nonzero(truth)
        if (truth[events, items] != 1).any():
            raise InputError("y must hold True or False for each probability")
        probabilities = predictions.reshape(truth.shape)[events, items]
        first_kept = np.searchsorted(self.margins - 1, -probabilities)
        return _missed_shares(events, first_kept, len(truth), len(self.grid))


class MissedPixels(MissedLabels, frozen=True, tag="missed_pixels"):
    """The share of an image's true mask that the predicted mask leaves out, or 0 if it is empty.

    It is `MissedLabels` with a label for each pixel. Images may differ in size.
    """


class UncoveredPixels(Loss, frozen=True, tag="uncovered_pixels"):
    """The share of an image's pixels that lie outside their intervals.

    The prediction is three arrays, `(lower, centre, upper)`. The output is `(lower, upper)`, with
    each side's distance from the centre multiplied by the margin.
    """

    grid: tuple[float, ...] = (*(2 ** (step / 20) for step in range(-140, 141)), math.inf)
    bound: ClassVar[float] = 1.0
    monotone: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.grid[0] < 0 or self.grid[-1] < math.inf:
            raise SettingError("grid must start at 0 or above and end with inf, which covers all")

    def checked(self, predictions: Any) -> Floats:
        bands = FINITE.array("y_pred", predictions)
        if bands.shape[1:2] != (3,) or (bands[:, 1:] < bands[:, :-1]).any():
            raise InputError("y_pred must be three arrays of one shape: lower <= centre <= upper")
        return bands

    def output(self, prediction: Floats, margin: float) -> Floats:
        centre, ends = prediction[1], prediction[::2]
        if math.isfinite(margin):
            scaled: Floats = centre + margin * (ends - centre)
            return scaled
        bounds = (-math.inf, math.inf) if margin > 0 else (math.nan, math.nan)
        return np.stack([np.full(centre.shape, bound) for bound in bounds])

    def curves(self, predictions: Floats, y: Any) -> Floats:
        truth = _same_shape(FINITE.array("y", y), predictions[:, 0].shape)
        lower, centre, upper = (predictions[:, part].reshape(truth.shape) for part in range(3))
        errors = np.abs(truth - centre)
        widths = np.where(truth > centre, upper - centre, centre - lower)
        with np.errstate(divide="ignore", over="ignore"):
            needed = np.divide(errors, widths, out=np.zeros(truth.shape), where=errors > 0)
        events = np.repeat(np.arange(len(truth)), truth.shape[1])
        first_kept = np.searchsorted(self.margins, needed.ravel())
        return _missed_shares(events, first_kept, len(truth), len(self.grid))


class CustomLoss(Loss, frozen=True, tag="custom"):
    """Any loss from 0 to `bound`. You apply the margin, so there is no prediction and no output.

    An event's outcome is its loss at each margin of `grid`, or a function from a margin to that
    loss. A `monotone` loss never rises with the margin, and is 0 at the last.
    """

    bound: float = 1.0
    monotone: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        msgspec.structs.force_setattr(self, "bound", POSITIVE.setting("bound", self.bound))
        msgspec.structs.force_setattr(self, "monotone", checked_flag("monotone", self.monotone))

    def curves(self, predictions: None, y: Any) -> Floats:
        if not isinstance(y, np.ndarray):
            y = [list(map(loss, self.grid)) if callable(loss) else loss for loss in y]
        losses = Range(0, self.bound, f"from 0 to the bound, {self.bound:g}").array("a loss", y)
        if len(losses) and losses.shape[1:] != (len(self.grid),):
            raise InputError(f"y must give a loss for each of the {len(self.grid)} margins")
        curves = losses.reshape(-1, len(self.grid)) / self.bound
        if self.monotone and (curves[:, -1].any() or (np.diff(curves) > 1e-12).any()):
            raise InputError(
                "the loss must never rise with the margin, and be 0 at the last one; for any "
                'other, use CustomLoss(..., monotone=False) with method="ltt"'
            )
        return curves


AnyLoss: TypeAlias = MissedLabels | MissedPixels | UncoveredPixels | CustomLoss


def _same_shape(truth: Floats, shape: tuple[int, ...]) -> Floats:
    """The outcomes with a flat row for each event."""
    if truth.shape != shape:
        raise InputError(
            f"y must match y_pred: an event has the shape {shape[1:]}, not {truth.shape[1:]}"
        )
    return truth.reshape(shape[0], math.prod(shape[1:]))


def _missed_shares(events: Any, first_kept: Any, count: int, margins: int) -> Floats:
    """From the event of each item that matters, and the place of the first margin that keeps it."""
    newly_kept = np.bincount(events * margins + first_kept, minlength=count * margins)
    kept = newly_kept.reshape(count, margins).cumsum(axis=1)
    items = kept[:, -1:]
    shares: Floats = (items - kept) / np.maximum(items, 1)
    return shares
