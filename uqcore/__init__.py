"""How far can a medical image model be trusted? docs/interface.md describes these names."""

from uqcore.data.images import read_image
from uqcore.errors import UserError
from uqcore.pipeline.run import run
from uqcore.pipeline.validate import validate
from uqcore.stats.bootstrap import bootstrap
from uqcore.stats.conformal import p_values
from uqcore.stats.curves import curves
from uqcore.stats.metrics import evaluate
from uqcore.stats.planning import plan
from uqcore.stats.temperature import fit_temperature
from uqcore.study import Study, open_study

__all__ = [
    "Study",
    "UserError",
    "bootstrap",
    "curves",
    "evaluate",
    "fit_temperature",
    "open_study",
    "p_values",
    "plan",
    "read_image",
    "run",
    "validate",
]
