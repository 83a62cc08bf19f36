"""`[classification]`: how the task "classification" scores classes."""

from streamconf.calibration.sets.settings import SetSettings


class ClassificationSettings(SetSettings, kw_only=True):
    """Those of `SetCalibrator`, where classes are text. For a binary learner, `classes` names the
    negative class and then the positive.
    """

    classes: tuple[str, ...] = ()
