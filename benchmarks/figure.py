"""One measured figure, beside its target."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    def row(self):
        target, met = "", True
        if self.at_most is not None:
            target, met = f"at most {self.at_most:,g}", self.value <= self.at_most
        if self.at_least is not None:
            target, met = f"at least {self.at_least:,g}", self.value >= self.at_least
        value = f"{self.value:,.0f}" if abs(self.value) >= 100 else f"{self.value:.3g}"
        return f"| {self.name} | {value} {self.unit} | {target}{'' if met else ' (missed)'} |"
