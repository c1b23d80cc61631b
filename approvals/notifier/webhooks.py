"""One POST in the Standard Webhooks format."""

import asyncio
import functools
import re
import ssl

import httpx
from django.utils import timezone
from standardwebhooks import Webhook

from approvals.core.values import dumps
from approvals.models import Notification, encryption

from .errors import Undelivered

_SECONDS = 15


def send(notification: Notification, url: str, link: str) -> None:
    """Blocks. Raises `Undelivered`."""
    data = {**notification.data, "url": link}
    body = dumps({"type": notification.event, "timestamp": notification.created_at.isoformat(), "data": data})
    signer, now = Webhook(encryption.decrypt(notification.receiver.sealed_secret, "Its URL and secret")), timezone.now()
    headers = {
        "content-type": "application/json",
        "user-agent": "approval-console",
        "webhook-id": str(notification.pk),
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": signer.sign(str(notification.pk), now, body),
    }
    try:
        # A loop of its own puts one deadline on the whole exchange, and keeps name lookups out of the runner's way.
        reply = asyncio.run(_post(httpx.Request("POST", url, headers=headers, content=body)))
    except TimeoutError:
        raise Undelivered(f"It did not answer within {_SECONDS} seconds.") from None
    except httpx.ConnectError as error:
        raise Undelivered(f"Could not connect ({str(error) or type(error).__name__}).") from None
    except httpx.HTTPError as error:
        raise Undelivered(f"The connection broke ({type(error).__name__}).") from None
    if not reply.is_success:
        status = f"{reply.status_code} {httpx.codes.get_reason_phrase(reply.status_code)}".strip()
        redirect = ", and redirects are not followed" if reply.is_redirect else ""
        wait = re.fullmatch("[0-9]{1,9}", reply.headers.get("retry-after", ""))
        raise Undelivered(f"It answered HTTP {status}{redirect}.", int(wait[0]) if wait else 0)


@functools.cache
def _authorities() -> ssl.SSLContext:
    """The usual ones, and the system's, which is where a company puts its own."""
    trust = httpx.create_ssl_context(trust_env=False)
    trust.load_default_certs()
    return trust


async def _post(request: httpx.Request) -> httpx.Response:
    """The reply's status and headers. Its body is never read, and a bare transport follows no redirect."""
    async with asyncio.timeout(_SECONDS), httpx.AsyncHTTPTransport(verify=_authorities()) as transport:
        reply = await transport.handle_async_request(request)
        await reply.aclose()
        return reply
