"""A finished study: what pages, the command line and notebooks ask questions of."""

from uqcore.study.conformal.prediction_sets import Sets
from uqcore.study.conformal.set_options import Rule
from uqcore.study.study import Study, open_studies, open_study

__all__ = ["Rule", "Sets", "Study", "open_studies", "open_study"]
