"""A finished study: what pages, the command line and notebooks ask questions of."""

from uqcore.study.conformal.prediction_sets import PredictionSets
from uqcore.study.conformal.set_options import SetOptions
from uqcore.study.study import Study
from uqcore.study.study_choice import open_study

__all__ = ["PredictionSets", "SetOptions", "Study", "open_study"]
