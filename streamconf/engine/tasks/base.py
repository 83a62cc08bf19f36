"""What the engine needs from a task."""

import abc
from collections.abc import Callable
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamconf.calibration.alarms import Alarm
from streamconf.calibration.issued import STATUSES
from streamconf.calibration.keys import Key
from streamconf.engine.config import Config
from streamconf.engine.events import Events, Features
from streamconf.engine.results import Answers, Verdicts
from streamconf.kernels.views import Floats, Ints


class Needs(NamedTuple):
    """What events must bring. Numbers go in `Events.value`, the rest in `Events.payload`."""

    # The field of `[fields]` that holds a ready prediction; None if the task needs features.
    prediction: Literal["y_pred", "probabilities", "score"] | None
    label: Literal["number", "text"] | None


class Work(NamedTuple):
    """A batch that has been checked and joined, and has its learner's predictions.

    In `plan`, an ISSUE step names a row of `events`, and a JUDGE step one of `labels`. A step's
    `out`, unless it is -1, is its row in the answers: the `outputs` predictions, then outcomes.
    """

    events: Events
    series: Ints  # for each event; -1 unless it is an accepted prediction
    plan: NDArray[np.void]
    slots: int  # more than any that the plan names
    outputs: int
    labels: Floats
    with_p_values: bool


class Done(NamedTuple):
    answers: Answers  # outputs, then outcomes
    verdicts: Verdicts  # outcomes alone, like the p-values
    p_values: Floats
    alarms: list[tuple[int, Alarm]]  # each with the JUDGE step of the plan that raised it
    counts: dict[str, int]  # of the task's own `counters`


class Task(abc.ABC):
    """Keeps state by series, numbered in the order they are added, and by pending slot."""

    needs: ClassVar[Needs]
    statuses: ClassVar[tuple[str, ...]] = tuple(status.value for status in STATUSES)
    counters: ClassVar[dict[str, str]] = {}
    models: ClassVar[dict[str, Callable[..., Any]]] = {}  # the built-in learners
    size_name: ClassVar[str] = "width"

    levels: tuple[float, ...]  # the columns of the verdicts
    settings: dict[str, Any]  # all that stored state must have been made with

    @abc.abstractmethod
    def __init__(self, config: Config) -> None: ...

    @abc.abstractmethod
    def __len__(self) -> int:
        """The number of series."""

    @abc.abstractmethod
    def refusals(self, events: Events, unpredicted: NDArray[np.bool_]) -> dict[int, str]:
        """Why some events cannot be taken. The learner will predict the `unpredicted` ones."""

    @abc.abstractmethod
    def add_series(self, keys: list[Key]) -> None: ...

    @abc.abstractmethod
    def execute(self, work: Work) -> Done: ...

    @abc.abstractmethod
    def export(self, series: Ints, slots: Ints) -> dict[str, Any]:
        """What all series share, and the state of some with their pending slots."""

    @abc.abstractmethod
    def restore_shared(self, content: dict[str, Any]) -> None:
        """Take what all series share from an `export`. Called once, before any `adopt`."""

    @abc.abstractmethod
    def adopt(self, content: dict[str, Any], slots: Ints) -> None:
        """Add the series of an `export`, with its pending predictions in these slots."""

    def label_codes(self, events: Events, refusals: dict[int, str]) -> Floats:
        """A finite number for each label that is not refused; may add to `refusals`."""
        return events.value

    def labels_of(self, codes: Floats) -> NDArray[Any]:
        return codes

    def consult(self, model: Any, features: Features) -> Any:
        """A learner's prediction. Raises if that is of no use."""
        raise NotImplementedError

    def teach(self, model: Any, features: Features, label_code: float) -> None:
        model.learn_one(features, label_code)

    def gauges(self, series: Ints) -> dict[str, Floats]:
        """Present readings of some series, such as "effective_size"."""
        return {}
