"""How far can a medical image model be trusted? docs/interface.md describes these names.

Each is imported on first use, so that a command loads only what it needs.
"""

from importlib import import_module
from threading import RLock
from typing import TYPE_CHECKING

_MODULES = {
    "HeatMap": "pipeline.prediction.heat_map",
    "Prediction": "pipeline.predictor",
    "Preprocessing": "backbones.record",
    "Preview": "pipeline.preview",
    "Study": "api.study",
    "UserError": "errors",
    "bootstrap": "stats.inference.bootstrap",
    "curves": "stats.conformal.curves",
    "evaluate": "stats.metrics.evaluation",
    "fit_temperature": "stats.temperature",
    "from_arrays": "api.arrays",
    "heat_map": "api.heat_map",
    "open_study": "api.study",
    "p_values": "stats.conformal.from_logits",
    "plan": "stats.conformal.planning",
    "predict": "api.predict",
    "read_image": "data.images.decoding",
    "run": "api.run",
    "validate": "api.run",
}

if TYPE_CHECKING:
    from uqcore.api.arrays import from_arrays as from_arrays
    from uqcore.api.heat_map import heat_map as heat_map
    from uqcore.api.predict import predict as predict
    from uqcore.api.run import run as run
    from uqcore.api.run import validate as validate
    from uqcore.api.study import Study as Study
    from uqcore.api.study import open_study as open_study
    from uqcore.backbones.record import Preprocessing as Preprocessing
    from uqcore.data.images.decoding import read_image as read_image
    from uqcore.errors import UserError as UserError
    from uqcore.pipeline.prediction.heat_map import HeatMap as HeatMap
    from uqcore.pipeline.predictor import Prediction as Prediction
    from uqcore.pipeline.preview import Preview as Preview
    from uqcore.stats.conformal.curves import curves as curves
    from uqcore.stats.conformal.from_logits import p_values as p_values
    from uqcore.stats.conformal.planning import plan as plan
    from uqcore.stats.inference.bootstrap import bootstrap as bootstrap
    from uqcore.stats.metrics.evaluation import evaluate as evaluate
    from uqcore.stats.temperature import fit_temperature as fit_temperature
else:
    __all__ = list(_MODULES)
    _importing = RLock()  # Threads that enter one package at different modules can deadlock.

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'uqcore' has no attribute '{name}'")
        with _importing:
            globals()[name] = getattr(import_module(f"uqcore.{_MODULES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *_MODULES})
