"""The band between a low and a high quantile model, which CQR calibrates (Romano et al. 2019)."""

from typing import Any, NamedTuple, Self

from river import optim
from river.base.estimator import unwrap_estimator

from streamconf.calibration.settings import Settings
from streamconf.errors import SettingError
from streamconf.learners.pending import private_copy


class Band(NamedTuple):
    models: tuple[Any, Any]
    of_errors: bool  # whether they predict quantiles of the error, not of the label

    @classmethod
    def around(cls, regressor: Any, settings: Settings) -> Self:
        """Clones on the quantile loss, whose bounded steps take long to reach a label far from 0.

        So they learn the regressor's errors.
        """
        tail = (1 - settings.levels[0]) / (2 if settings.side == "both" else 1)
        return cls((_quantile_model(regressor, tail), _quantile_model(regressor, 1 - tail)), True)

    def predict(self, x: Any, y_pred: float) -> tuple[float, float]:
        """Two models that learn apart can cross."""
        origin = y_pred if self.of_errors else 0.0
        low, high = sorted(model.predict_one(private_copy(x)) or 0.0 for model in self.models)
        return origin + low, origin + high

    def learn(self, x: Any, y_pred: float, y: float, **kwargs: Any) -> None:
        for model in self.models:
            model.learn_one(private_copy(x), y - y_pred if self.of_errors else y, **kwargs)


def _quantile_model(regressor: Any, quantile: float) -> Any:
    model = regressor.clone()
    last_step: Any = unwrap_estimator(model)
    if not isinstance(getattr(last_step, "loss", None), optim.losses.RegressionLoss):
        raise SettingError(
            f'the score "cqr" needs quantile models, and {last_step} takes no loss; '
            "give lower_regressor and upper_regressor"
        )
    last_step.loss = optim.losses.Quantile(quantile)
    return model
