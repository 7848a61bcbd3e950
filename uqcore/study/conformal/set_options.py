"""How sets are made: a method, and the guarantee asked of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from uqcore.errors import UserError, unknown
from uqcore.stats.arrays import DECIMALS
from uqcore.stats.conformal.guarantees import Promise
from uqcore.stats.conformal.scores import METHODS
from uqcore.store.records import About


@dataclass(frozen=True)
class Rule:
    method: str = "lac"
    per_class: bool = False
    must_not_miss: tuple[tuple[str, float], ...] = ()
    """Classes with a level of their own."""
    calibrate_by: str | None = None
    """A column whose subgroups are calibrated apart."""
    positive: str | None = None
    """Of two classes, the one whose AUPRC is given. It changes no set."""

    @classmethod
    def of(
        cls,
        method: str = "lac",
        per_class: bool = False,
        must_not_miss: Mapping[str, float] | None = None,
        calibrate_by: str | None = None,
        positive: str | None = None,
    ) -> "Rule":
        levels = tuple((must_not_miss or {}).items())
        return cls(method.lower(), per_class, levels, calibrate_by, positive)

    @property
    def is_strict(self) -> bool:
        return bool(self.per_class or self.must_not_miss or self.calibrate_by)

    def positive_class(self, about: About) -> str | None:
        """The class that AUPRC speaks of, or None where it is a mean over all of them."""
        if has_positive_class(about):
            chosen = self.positive or about.classes[1]
            return about.classes[position("class", chosen, about.classes)]
        if self.positive:
            raise UserError(
                f"--positive chooses one of two classes. The AUPRC of '{about.dataset}' is a mean "
                f"over its {len(about.classes)} {'findings' if about.multi_label else 'classes'}."
            )
        return None

    def promise(self, about: About) -> Promise:
        if self.method not in METHODS:
            raise unknown("method", self.method, METHODS)
        if self.method not in methods_for(about):
            raise UserError(
                f"'{about.dataset}' is multi-label, so its only method is lac."
                if about.multi_label
                else f"The classes of '{about.dataset}' have no order. Run it with --order."
            )
        levels = {}
        for name, level in self.must_not_miss:
            if not 0 < level < 1:
                raise UserError(f"The level for {name} must lie between 0 and 1, such as 0.02.")
            levels[position("class", name, about.classes)] = round(level, DECIMALS)
        return Promise(self.per_class, levels, unbroken=self.method == "ordinal")


def has_positive_class(about: About) -> bool:
    return len(about.classes) == 2 and not about.multi_label


def methods_for(about: About) -> list[str]:
    if about.multi_label:
        return ["lac"]
    return [method for method in METHODS if method != "ordinal" or about.ordered]


def position(kind: str, name: str, names: Sequence[str]) -> int:
    """Where a name is in a list, in any letter case."""
    if name in names:
        return list(names).index(name)
    folded = [known.casefold() for known in names]
    if name.strip().casefold() not in folded:
        raise unknown(kind, name, names)
    return folded.index(name.strip().casefold())
