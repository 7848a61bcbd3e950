"""What a page shows: one head of a study, at some values of α, in a colour."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from uqcore.backbones.catalogue import BACKBONES
from uqcore.present.wording import counted, model_name
from uqcore.stats.arrays import Floats
from uqcore.stats.conformal.set_summary import SetSummary
from uqcore.store.cache import Cache
from uqcore.store.records import StudyInfo
from uqcore.study import PredictionSets, SetOptions, Study
from uqcore.study.conformal.figures import Figures, Headline
from uqcore.study.decision.decision import Decision
from uqcore.study.decision.options import DecisionOptions
from uqcore.tasks.terms import Terms

GREY = "#8a8f98"
# Made for colour-blind readers (Okabe-Ito, Tol).
PALETTE = (
    *("#1a7fc1", "#009e73", "#e69f00", "#cc79a7", "#d55e00"),
    *("#56b4e9", "#999933", "#aa4499", "#7766cc", "#44aa99"),
)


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
    decision_options: DecisionOptions | None = None
    """The yes-or-no question, if the reader has asked one."""

    @cached_property
    def decision(self) -> Decision:
        assert self.decision_options
        return self.study.decision(self.calibration, self.decision_options)

    @cached_property
    def sets(self) -> PredictionSets:
        return self.study.sets(self.calibration, self.set_options)

    @cached_property
    def figures(self) -> Figures:
        return self.sets.figures if self.alpha is None else self.sets.at(self.alpha)

    @cached_property
    def headline(self) -> Headline:
        return self.sets.headline if self.alpha is None else self.sets.headline_of(self.figures)

    @cached_property
    def colour(self) -> str:
        usual = backbone_colours(self.study.cache).get(self.study.backbone, GREY)
        return self.stand_in_colour or usual

    @property
    def info(self) -> StudyInfo:
        return self.study.info

    @property
    def terms(self) -> Terms:
        return self.info.terms

    @property
    def fixed(self) -> SetSummary:
        """The figures of the study's stored split into calibration and test."""
        return self.figures.fixed

    @property
    def summary(self) -> SetSummary:
        """The figures to show: the headline's."""
        return self.headline.summary

    @property
    def tested(self) -> str:
        """The noun for one of the units that `summary` counts."""
        if self.info.cross_validated:
            return self.info.unit
        return f"{'held-out' if self.figures.halvings else 'test'} {self.info.unit}"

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
        images = "image" if self.info.cross_validated else "held-out image"
        return counted(self.study.census.measured, self.info.noun.worded(images))


def backbone_colours(cache: Cache) -> dict[str, str]:
    """Each stored backbone's colour: that of its place in the catalogue, or the next free one."""
    places = {name: place for place, name in enumerate(BACKBONES)}
    names = {file.backbone for file in cache.files()}
    colours: dict[str, str] = {}
    for name in sorted(names, key=lambda name: (places.get(name, len(places)), name)):
        start = places.get(name, len(places)) % len(PALETTE)
        colours[name] = _least_used(list(colours.values()), start)
    return colours


def with_distinct_colours(views: Sequence[View]) -> list[View]:
    """The views, each in a different colour, also where several share a backbone."""
    distinct: list[View] = []
    for view in views:
        if view.colour in [earlier.colour for earlier in distinct]:
            taken = [other.colour for other in (*views, *distinct)]
            view = replace(view, stand_in_colour=_least_used(taken, 2))  # Far from the first blue.
        distinct.append(view)
    return distinct


def _least_used(taken: list[str], start: int) -> str:
    return min(PALETTE[start:] + PALETTE[:start], key=taken.count)
