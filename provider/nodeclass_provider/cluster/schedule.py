"""Reads times as Karpenter does: Go's durations, and the cron dialect of robfig/cron v3, in UTC."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property, lru_cache

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_DURATION_PART = rf"([0-9]+\.?[0-9]*|\.[0-9]+)({'|'.join(_SECONDS)})"
_LONGEST_SECONDS = 2**63 / 1e9
_SHORTHANDS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")


def go_duration(text: str | None) -> timedelta | None:
    """Parse a Go duration. Return None for `Never`, for a negative one, and for what Go would not read."""
    if not text or not re.fullmatch(rf"\+?({_DURATION_PART})+", text):
        return None
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_DURATION_PART, text))
    return timedelta(seconds=seconds) if seconds < _LONGEST_SECONDS else None


@dataclass(frozen=True)
class Schedule:
    """A parsed cron schedule."""

    times: tuple[time, ...]
    """The times of day at which it fires, latest first."""
    days: frozenset[int]
    months: frozenset[int]
    weekdays: frozenset[int]
    needs_both: bool
    """Whether day and weekday must both match. That is so if either is a bare `*` or `?`."""

    @cached_property
    def ever_fires(self) -> bool:
        leap_year = (date(2024, 1, 1) + timedelta(days=number) for number in range(366))
        return bool(self.times) and any(map(self._fires_on, leap_year))

    def window_end(self, duration: timedelta, now: datetime) -> datetime | None:
        """Return when the latest window that holds `now` ends, or None if no window holds it."""
        now = now.astimezone(UTC)
        day, first_day = now.date(), (now - duration).date()
        while day >= first_day:
            if self._fires_on(day):
                latest = now.time() if day == now.date() else time.max
                if (hit := next((each for each in self.times if each <= latest), None)) is not None:
                    end = datetime.combine(day, hit, UTC) + duration
                    return end if end > now else None
            day -= timedelta(days=1)
        return None

    def _fires_on(self, day: date) -> bool:
        matches = (day.day in self.days, day.isoweekday() % 7 in self.weekdays)
        return day.month in self.months and (all(matches) if self.needs_both else any(matches))


@lru_cache(maxsize=256)
def parse_schedule(text: str) -> Schedule | None:
    """Parse a cron schedule, or return None if Karpenter cannot read it either."""
    try:
        minute, hour, day, month, weekday = _SHORTHANDS.get(text.strip(), text).split()
        (minutes, _), (hours, _) = _field(minute, 0, 59), _field(hour, 0, 23)
        (days, any_day), (months, _) = _field(day, 1, 31), _field(month, 1, 12, _MONTHS)
        weekdays, any_weekday = _field(weekday, 0, 6, _WEEKDAYS)
    except ValueError:
        return None
    times = sorted((time(hour, minute) for hour in hours for minute in minutes), reverse=True)
    return Schedule(tuple(times), days, months, weekdays, any_day or any_weekday)


def _field(text: str, low: int, high: int, names: tuple[str, ...] = ()) -> tuple[frozenset[int], bool]:
    """Return the values of one cron field, and whether a bare star gave them."""
    values: set[int] = set()
    star = False
    for part in filter(None, text.split(",")):
        span, slash, step_text = part.partition("/")
        first, dash, last = span.partition("-")
        step = _number(step_text) if slash else 1
        if first in ("*", "?"):
            start, end, star = low, high, star or step == 1
        else:
            start = _number(first, names, low)
            end = high if slash else start
            if dash:
                end = _number(last, names, low)
        if not low <= start <= end <= high or step == 0:
            raise ValueError(part)
        values.update(range(start, end + 1, step))
    return frozenset(values), star


def _number(text: str, names: tuple[str, ...] = (), first_named: int = 0) -> int:
    if text.lower() in names:
        return names.index(text.lower()) + first_named
    if not re.fullmatch(r"\+?[0-9]+", text):
        raise ValueError(text)
    return int(text)
