"""One head's sets, at the values of α that a page or a report shows."""

from dataclasses import dataclass
from functools import cached_property

from uqcore.present.colours import GREY, backbone_colours
from uqcore.present.wording import counted, model_name
from uqcore.stats.arrays import Floats
from uqcore.stats.summary import SetSummary
from uqcore.store.records import About
from uqcore.study import Rule, Sets, Study
from uqcore.study.sets import Figures


@dataclass(frozen=True)
class View:
    study: Study
    calibration: str
    rule: Rule = Rule()  # noqa: RUF009 - it is frozen
    alpha: float | None = None
    """None is the slider's whole grid."""
    by: str | None = None
    """A column to break the figures down by."""

    @cached_property
    def sets(self) -> Sets:
        return self.study.sets(self.calibration, self.rule)

    @cached_property
    def figures(self) -> Figures:
        return self.sets.figures if self.alpha is None else self.sets.at(self.alpha)

    @cached_property
    def colour(self) -> str:
        return backbone_colours(self.study.cache).get(self.study.backbone, GREY)

    @property
    def about(self) -> About:
        return self.study.about

    @property
    def fixed(self) -> SetSummary:
        return self.figures.fixed

    @property
    def alphas(self) -> Floats:
        return self.fixed.alphas

    @property
    def steps(self) -> range:
        return range(len(self.alphas))

    @property
    def name(self) -> str:
        return model_name(self.study.backbone, self.calibration)

    @property
    def held_out(self) -> str:
        """In words, the images that the metrics count."""
        return counted(int(self.study.measured.sum()), "held-out image")
