"""One head's sets, at the values of α that a page or a report shows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from uqcore.present.colours import GREY, backbone_colours, spare_colour
from uqcore.present.wording import counted, model_name
from uqcore.stats.arrays import Floats
from uqcore.stats.conformal.set_summary import SetSummary
from uqcore.store.records import StudyInfo
from uqcore.study import PredictionSets, SetOptions, Study
from uqcore.study.conformal.prediction_sets import Figures


@dataclass(frozen=True)
class View:
    study: Study
    calibration: str
    set_options: SetOptions = SetOptions()  # noqa: RUF009 - it is frozen
    alpha: float | None = None
    """None is the slider's whole grid."""
    by: str | None = None
    """A column to break the figures down by."""
    stand_in_colour: str | None = None
    """In place of the backbone's, where another view beside it has that."""

    @cached_property
    def sets(self) -> PredictionSets:
        return self.study.sets(self.calibration, self.set_options)

    @cached_property
    def figures(self) -> Figures:
        return self.sets.figures if self.alpha is None else self.sets.at(self.alpha)

    @cached_property
    def colour(self) -> str:
        usual = backbone_colours(self.study.cache).get(self.study.backbone, GREY)
        return self.stand_in_colour or usual

    @property
    def info(self) -> StudyInfo:
        return self.study.info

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


def with_distinct_colours(views: Sequence[View]) -> list[View]:
    """The views, each in a colour of its own, also where several share a backbone."""
    apart: list[View] = []
    for view in views:
        if view.colour in [earlier.colour for earlier in apart]:
            taken = [each.colour for each in (*views, *apart)]
            view = replace(view, stand_in_colour=spare_colour(taken))
        apart.append(view)
    return apart
