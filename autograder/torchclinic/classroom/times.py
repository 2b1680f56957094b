"""Reading the time at which work was handed in. As in the gradebook, a time is naive and in UTC."""

import re
import time
import zoneinfo
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from functools import cache

from dateutil.parser import parse

from torchclinic.decoding import decode

TIMESTAMP = "timestamp.txt"
# Manila and Havana use these names too, but RFC 822 gives them to North America.
_USUAL_HOURS = {"PST": -8, "CDT": -5}


def in_utc(moment: datetime) -> datetime:
    """A naive `moment` is in local time."""
    return moment.astimezone(UTC).replace(tzinfo=None)


def local(moment: datetime) -> str:
    return f"{moment.replace(tzinfo=UTC).astimezone():%Y-%m-%d %H:%M:%S %z}"


def read_timestamp(content: bytes) -> datetime:
    """With no zone it is in UTC, as for nbgrader. Raises a ValueError that says what is wrong."""
    text = decode(content).text
    # dateutil would read UTC+2 as POSIX does, two hours behind.
    text = re.sub(r"\b(?:UTC|GMT) ?(?=[+-]\d)", "", text.strip()[:100], flags=re.I)
    place = re.search(r" ([A-Za-z]+(?:/[\w+-]+)+)$", text)  # Europe/Berlin
    text = text[: place.start()] if place else text.upper()
    # Whatever is missing comes from the default, and 01/02 can be read either way round.
    is_day_unsure = not re.match(r"\d{4}", text)
    try:
        first, second = (
            parse(text, default=default, dayfirst=is_day_first, tzinfos=_offset)
            for default, is_day_first in [
                (datetime(2000, 1, 1, 0), False),
                (datetime(2004, 3, 3, 1), is_day_unsure),
            ]
        )
        moment = first.replace(tzinfo=zoneinfo.ZoneInfo(place[1])) if place else first
        moment = in_utc(moment)
    except (ValueError, OverflowError, KeyError, OSError) as error:
        reason = error if isinstance(error, _UnknownZone) else "it is no date and time"
        raise ValueError(reason) from error
    if first != second:
        raise ValueError("it does not tell the day and the hour for certain")
    return moment


class _UnknownZone(KeyError):
    def __str__(self) -> str:
        return f"{self.args[0]} is the name of no time zone, or of several"


def _offset(name: str | None, seconds: int | None) -> int:
    if seconds is not None or name is None:
        return seconds or 0
    if name in time.tzname:
        return -time.timezone if name == time.tzname[0] else -time.altzone
    if name in _USUAL_HOURS:
        return _USUAL_HOURS[name] * 3600
    if len(offsets := _offsets_by_name().get(name, set())) != 1:
        raise _UnknownZone(name)
    return int(min(offsets).total_seconds())


@cache
def _offsets_by_name() -> dict[str, set[timedelta]]:
    found = defaultdict(set)
    for zone in map(zoneinfo.ZoneInfo, zoneinfo.available_timezones()):
        for month in (1, 7):
            moment = datetime(datetime.now().year, month, 15, tzinfo=zone)
            found[str(moment.tzname()).upper()].add(moment.utcoffset() or timedelta())
    return found
