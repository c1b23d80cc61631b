"""Text with a JSON Schema `format`: the control that suits it, and what counts as right."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, time
from ipaddress import IPv4Address, IPv6Address
from typing import Any
from uuid import UUID

from django.core.exceptions import ValidationError
from django.core.validators import validate_email

_DAY = r"\d{4}-\d\d-\d\d"
_TIME = r"\d\d:\d\d:\d\d"
_ZONE = r"(\.\d+)?(Z|[+-]\d\d:\d\d)"


@dataclass(frozen=True)
class Format:
    error: str
    control: str = "text"  # The input has this type.
    pattern: str = r"\S+"
    parse: Callable[[str], Any] = str
    picks: str = ""  # A date or time picker can hold this. It has no time zone, so its times are in UTC.

    @property
    def has_time(self) -> bool:
        return "time" in self.control

    def accepts(self, text: str) -> bool:
        try:
            self.parse(text)
        except (ValueError, ValidationError):
            return False
        return bool(re.fullmatch(self.pattern, text))

    def from_control(self, text: str) -> str:
        text = text.strip()
        if self.has_time and re.fullmatch(rf"({_DAY}T)?\d\d:\d\d(:\d\d)?", text):
            if text.count(":") == 1:
                text += ":00"
            return text + "Z"
        return text

    def to_control(self, text: str) -> tuple[str, str]:
        """Give the input's type and value. What a picker would drop or change goes in a text box."""
        if text and self.picks and not (re.fullmatch(self.picks, text) and self.accepts(text)):
            return "text", text
        return self.control, text.removesuffix("Z") if self.has_time else text


_ADDRESS = Format("Enter a whole address, such as https://example.com/page.", "url", r"[A-Za-z][\w+.-]*:\S+")
FORMATS = {
    "date": Format("Enter a date that exists, such as 2030-01-31.", "date", _DAY, date.fromisoformat, _DAY),
    "time": Format("Enter a time, such as 17:30.", "time", _TIME + _ZONE, time.fromisoformat, f"{_TIME}Z"),
    "date-time": Format(
        "Enter a date that exists and a time, such as 2030-01-31T17:30.",
        "datetime-local",
        f"{_DAY}T{_TIME}{_ZONE}",
        datetime.fromisoformat,
        f"{_DAY}T{_TIME}Z",
    ),
    "email": Format("Enter an email address, such as name@example.com.", "email", parse=validate_email),
    "uri": _ADDRESS,
    "url": _ADDRESS,
    "uuid": Format("Enter an id of the form 123e4567-e89b-12d3-a456-426614174000.", pattern=r"[\w-]{36}", parse=UUID),
    "ipv4": Format("Enter an IPv4 address, such as 192.0.2.1.", parse=IPv4Address),
    "ipv6": Format("Enter an IPv6 address, such as 2001:db8::1.", parse=IPv6Address),
}
