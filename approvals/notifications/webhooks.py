"""One POST in the Standard Webhooks format."""

import asyncio
import math
import re
import time

import httpx2
from django.utils import timezone
from django.utils.http import parse_http_date_safe
from standardwebhooks import Webhook

from approvals.common import outbound
from approvals.core.values import dumps
from approvals.models import Notification

from .errors import Undelivered

_SECONDS = 15


def send(notification: Notification, link: str) -> None:
    """Send it, and wait for the answer. It raises `Undelivered`."""
    url = notification.receiver.url
    data = {**notification.data, "url": link}
    body = dumps({"type": notification.event, "timestamp": notification.created_at.isoformat(), "data": data})
    now = timezone.now()
    signatures = (Webhook(each).sign(str(notification.pk), now, body) for each in notification.receiver.signing_secrets)
    headers = {
        "content-type": "application/json",
        "user-agent": "approval-console",
        "webhook-id": str(notification.pk),
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(signatures),
    }
    try:
        # A loop of its own puts one deadline on the whole exchange, and keeps name lookups out of the runner's way.
        reply = asyncio.run(_post(httpx2.Request("POST", url, headers=headers, content=body)))
    except TimeoutError:
        raise Undelivered(f"It did not answer within {_SECONDS} seconds.") from None
    except (httpx2.ConnectError, httpx2.ProxyError, outbound.UnusableProxy) as error:
        raise Undelivered(f"Could not connect ({str(error) or type(error).__name__}).") from None
    except httpx2.HTTPError as error:
        raise Undelivered(f"The connection broke ({type(error).__name__}).") from None
    if not reply.is_success:
        status = f"{reply.status_code} {httpx2.codes.get_reason_phrase(reply.status_code)}".strip()
        if reply.is_redirect:
            redirect = ", and redirects are not followed"
        else:
            redirect = ""
        wait = _seconds_until(reply.headers.get("retry-after", ""))
        is_gone = reply.status_code == httpx2.codes.GONE
        if is_gone:
            raise Undelivered(f"It answered HTTP {status}, so it was disabled.", wait, is_gone)
        raise Undelivered(f"It answered HTTP {status}{redirect}.", wait)


def _seconds_until(retry_after: str) -> int:
    """The header gives a number of seconds or a date."""
    if re.fullmatch("[0-9]{1,9}", retry_after):
        return int(retry_after)
    date = parse_http_date_safe(retry_after)
    if date:
        return math.ceil(date - time.time())
    return 0


async def _post(request: httpx2.Request) -> httpx2.Response:
    """Give the reply's status and headers. Its body is never read."""
    async with asyncio.timeout(_SECONDS), outbound.transport_to(request.url) as transport:
        reply = await transport.handle_async_request(request)
        await reply.aclose()
        return reply
