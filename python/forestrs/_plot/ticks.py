"""Numeric axes that read without a multiplier in the corner."""

from typing import override

from matplotlib.axis import Axis, XAxis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator, PercentFormatter, ScalarFormatter

# From here on, a number is too long to write in full.
_HUGE = 1e12


class _Separated(ScalarFormatter):
    """Writes the ticks in full, with thousands separators, if they are large but not huge."""

    @override
    def format_ticks(self, values: list[float]) -> list[str]:
        is_whole = all(value == round(value) for value in values)
        # A number of four digits may be a year.
        if is_whole and 10_000 <= max(map(abs, values), default=0) < _HUGE:
            self.set_locs([])
            return [self.fix_minus(f"{value:z,.0f}") for value in values]
        return super().format_ticks(values)


def spell_out(axis: Axis, *, as_percent: bool = False) -> None:
    """Formats the ticks of an axis that has been drawn on."""
    axis.set_major_formatter(PercentFormatter(1) if as_percent else _Separated(useOffset=False))
    if isinstance(axis, XAxis):
        # Long numbers need room side by side.
        is_long = max(map(abs, axis.get_data_interval())) >= 1e6
        axis.set_major_locator(MaxNLocator(3 if is_long else 5, steps=[1, 2, 2.5, 5, 10]))


def mark_times(axis: Axis) -> None:
    """Gives an axis of dates or times a few short ticks."""
    axis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))  # type: ignore[no-untyped-call]
    axis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
