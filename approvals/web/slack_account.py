"""The page on which a person links and unlinks their own Slack account."""

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from approvals.access import Actor
from approvals.accounts import slack_accounts
from approvals.core.values import storable
from approvals.models import SlackConnection

from .base import render, view

_CODE = "slack_code"


@view("GET", "POST")
def page(request: HttpRequest, actor: Actor) -> HttpResponse:
    if "member" in request.POST:
        account = {"team_id": storable(request.POST.get("team", "")), "member_id": storable(request.POST["member"])}
        slack_accounts.unlink(actor=actor, user=actor.person, **account)
        messages.success(request, "That Slack account can no longer decide as you.")
        return redirect("web:slack")
    if request.method == "POST":
        # The session keeps the code, so that a reload or a second tab shows the same one.
        request.session[_CODE] = slack_accounts.issue_code(actor=actor)
        return redirect("web:slack")
    code = request.session.get(_CODE, "")
    context = {
        "code": code if slack_accounts.is_usable(actor=actor, code=code) else "",
        "accounts": actor.person.slack_accounts.order_by("pk"),
        "is_set_up": bool(settings.SLACK_BOT_TOKEN),
        "connection": SlackConnection.current(),
        "minutes": slack_accounts.CODE_MINUTES,
    }
    return render(request, "web/slack.html", context)
