"""One process's socket to Slack. Each process has its own, and Slack gives a click to any one of them."""

import asyncio
import contextlib
import logging
import time
from functools import partial

from django.conf import settings
from django.utils import timezone
from slack_sdk.socket_mode import SocketModeClient
from slack_sdk.socket_mode.client import BaseSocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.socket_mode.response import SocketModeResponse

from approvals.common import outages
from approvals.common.background import every, in_database, in_own_thread, spawn
from approvals.models import SlackConnection
from approvals.notifications.errors import Undelivered

from . import client, interactions
from .interactions import Interaction, Reply

logger = logging.getLogger(__name__)

_LOOK_SECONDS = 1
_REPORT_SECONDS = 5
_LONGEST_REST_SECONDS = 30
_STOPPING_SECONDS = 5
_REPLY_ATTEMPTS = 3
_NO_FORM = "The box could not be opened. Press the button again."
_FAILED = "The console could not handle your click. Look at the message again, or use the console."


class _Socket(SocketModeClient):
    def issue_new_wss_url(self) -> str:
        """The SDK would wait out a limit on the rate for ever, and tell nobody."""
        return str(self.web_client.apps_connections_open(app_token=self.app_token)["url"])


class Listener:
    def __init__(self, console_url: str) -> None:
        self._console_url = console_url
        self._loop = asyncio.get_running_loop()
        self._clicks: asyncio.Queue[Interaction] = asyncio.Queue()
        self._socket: SocketModeClient | None = None
        self._error = ""
        self._failures = 0
        self._reported_at = 0.0

    def start(self) -> None:
        if not settings.SLACK_APP_TOKEN:
            return
        self._socket = _Socket(
            app_token=settings.SLACK_APP_TOKEN,
            web_client=client.web_client(),
            logger=client.silent_logger,
            auto_reconnect_enabled=False,  # The SDK would keep the cause of a failure to itself.
            concurrency=1,  # A person's clicks then stay in their order.
        )
        self._socket.proxy = client.web_client().proxy
        self._socket.socket_mode_request_listeners.append(self._acknowledge)
        spawn(every(_LOOK_SECONDS, self._stay_connected))
        spawn(self._answer_clicks())

    async def stop(self) -> None:
        """Leave new clicks to the other processes, and handle those that were acknowledged here."""
        socket, self._socket = self._socket, None
        if socket:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_STOPPING_SECONDS):
                    await in_own_thread(socket.disconnect)
                    await self._clicks.join()
            spawn(in_own_thread(socket.close))

    def _acknowledge(self, socket: BaseSocketModeClient, request: SocketModeRequest) -> None:
        """Slack waits three seconds for this, so it waits for nothing."""
        if request.type == "interactive":
            click = Interaction.read(request.envelope_id, request.payload)
            self._loop.call_soon_threadsafe(self._clicks.put_nowait, click)
        socket.send_socket_mode_response(SocketModeResponse(request.envelope_id))

    async def _stay_connected(self) -> None:
        if self._socket is None:
            return
        if not self._socket.is_connected():
            error = await in_own_thread(_connect, self._socket)
            if error and error != self._error:
                logger.warning("No connection to Slack. %s", error)
            self._error = error
            self._failures = self._failures + 1 if error else 0
            self._reported_at = 0
        if time.monotonic() - self._reported_at > _REPORT_SECONDS:
            await in_database(_report, self._error)
            self._reported_at = time.monotonic()
        await asyncio.sleep(min(self._failures, _LONGEST_REST_SECONDS))

    async def _answer_clicks(self) -> None:
        while True:
            click = await self._clicks.get()
            try:
                reply = await in_database(interactions.answer, click, self._console_url)
            except Exception as error:
                if not outages.is_outage(error):
                    logger.exception("A click in Slack could not be handled")
                reply = click.whisper(_FAILED)
            if reply:
                spawn(_send(click, reply))
            self._clicks.task_done()


def _connect(socket: SocketModeClient) -> str:
    """Say why it failed, if it did."""
    try:
        socket.connect_to_new_endpoint()
    except Exception as error:
        return client.failure_of(error, "CONSOLE_SLACK_APP_TOKEN").cause
    return "" if socket.is_connected() else "Slack's socket did not open."


def _report(error: str) -> None:
    """A process that is down says nothing of the others, so it leaves the time as it is."""
    state = {"error": error} if error else {"error": "", "up_at": timezone.now()}
    SlackConnection.objects.update_or_create(pk=1, defaults=state)


async def _send(click: Interaction, reply: Reply) -> None:
    for _ in range(_REPLY_ATTEMPTS):
        try:
            await in_own_thread(partial(client.call, reply.method, **reply.arguments))
        except Undelivered as failure:
            logger.warning("A click in Slack got no answer. %s", failure.cause)
            if "trigger_id" in reply.arguments:  # A form can be opened only within three seconds of its click.
                reply = click.whisper(_NO_FORM)
            elif not failure.is_passing:
                return
            await asyncio.sleep(min(failure.retry_after or 1, _LONGEST_REST_SECONDS))
        else:
            return
