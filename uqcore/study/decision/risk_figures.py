"""What a risk is worth on some cases, whatever the aim."""

from dataclasses import dataclass
from functools import cached_property

import scipy

from uqcore.stats.arrays import Floats
from uqcore.stats.decision.auroc import auroc
from uqcore.stats.decision.curves import NetBenefit, Roc, net_benefit, roc
from uqcore.stats.decision.operating_points import Outcomes
from uqcore.stats.decision.risk_calibration import RiskCalibration, risk_calibration
from uqcore.stats.inference.intervals import Estimate


@dataclass(frozen=True)
class RiskFigures:
    """The AUROC, curves and calibration of some cases' risks, each computed when first read."""

    log_odds: Floats
    outcomes: Outcomes
    widening: float = 1.0

    @cached_property
    def auroc(self) -> Estimate:
        return auroc(self.log_odds, self.outcomes, self.widening)

    @cached_property
    def roc(self) -> Roc:
        return roc(self.log_odds, self.outcomes)

    @cached_property
    def net_benefit(self) -> NetBenefit:
        return net_benefit(scipy.special.expit(self.log_odds), self.outcomes)

    @cached_property
    def calibration(self) -> RiskCalibration:
        return risk_calibration(self.log_odds, self.outcomes, self.widening)
