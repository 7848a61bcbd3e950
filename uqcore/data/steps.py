"""A record of what an option did to the cases."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Step:
    """One thing that the user asked to be done to the cases, and how many it touched."""

    option: str
    """`where` or `map`, which leave cases out, or `rename`, which moves them to another class."""
    rule: str
    count: int
    unit: str
    """`row` of a table, or `case`."""
    images: int | None = field(default=None, compare=False)
    """The files that went with those rows. A row may name several, or share one with another."""

    @property
    def cases_left_out(self) -> int:
        if self.option == "rename":
            return 0
        return self.count if self.images is None else self.images

    @property
    def note(self) -> str:
        verb = "moved" if self.option == "rename" else "left out"
        units = self.unit if self.count == 1 else f"{self.unit}s"
        return f"--{self.option} '{self.rule}' {verb} {self.count:,} {units}."
