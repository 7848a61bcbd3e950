"""A finished study: what pages, the command line and notebooks ask questions of."""

from uqcore.study.rule import Rule
from uqcore.study.sets import Sets
from uqcore.study.study import Study, open_studies, open_study

__all__ = ["Rule", "Sets", "Study", "open_studies", "open_study"]
