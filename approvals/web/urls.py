from django.contrib.auth import views as auth
from django.contrib.auth.decorators import login_not_required
from django.urls import path

from . import audit, insights, signing_in, slack_account
from .agents import views as agents
from .inbox import views as inbox
from .password import ChangePassword
from .rules import views as rules
from .threads import actions, events, revealing, voting
from .threads import views as threads
from .tools import views as tools

app_name = "web"
urlpatterns = [
    path("", inbox.inbox, name="inbox"),
    path("next/", inbox.next_batch, name="next"),
    path("login/", signing_in.SignIn.as_view(), name="login"),
    path("login/provider/", signing_in.to_provider, name="to-provider"),
    path("login/callback/", signing_in.from_provider, name="from-provider"),
    path("login/link/", signing_in.by_link, name="sign-in-link"),
    path("logout/", login_not_required(auth.LogoutView.as_view(next_page="web:login")), name="logout"),
    path("password/", ChangePassword.as_view(), name="password"),
    path("slack/", slack_account.page, name="slack"),
    path("start/", threads.start, name="start"),
    path("threads/<uuid:pk>/", threads.thread, name="thread"),
    path("threads/<uuid:pk>/updates/", threads.updates, name="updates"),
    path("threads/<uuid:pk>/messages/", actions.send_message, name="send-message"),
    path("threads/<uuid:pk>/acknowledge/", actions.acknowledge, name="acknowledge"),
    path("threads/<uuid:pk>/retry/", actions.retry, name="retry"),
    path("threads/<uuid:pk>/stop/", actions.stop, name="stop"),
    path("threads/<uuid:pk>/abandon/", actions.abandon, name="abandon"),
    path("threads/<uuid:pk>/erase/", actions.erase, name="erase"),
    path("threads/<uuid:pk>/events/", events.cited, name="events"),
    path("threads/<uuid:pk>/runs/<int:number>/", events.run, name="run"),
    path("threads/<uuid:pk>/runs/<int:number>/download/", events.download, name="download"),
    path("items/<uuid:pk>/vote/", voting.vote, name="vote"),
    path("items/<uuid:pk>/clear-vote/", voting.clear_vote, name="clear-vote"),
    path("items/<uuid:pk>/draft/", voting.draft, name="draft"),
    path("items/<uuid:pk>/reveal/", revealing.item, name="reveal-item"),
    path("batches/<uuid:pk>/vote/", voting.vote_remaining, name="vote-remaining"),
    path("batches/<uuid:pk>/submit/", actions.submit, name="submit"),
    path("batches/<uuid:pk>/recover/", actions.recover, name="recover"),
    path("batches/<uuid:pk>/close/", actions.close, name="close"),
    path("batches/<uuid:pk>/assignee/", actions.assign, name="assign"),
    path("batches/<uuid:pk>/notes/", actions.add_note, name="add-note"),
    path("calls/<uuid:pk>/confirm/", actions.confirm, name="confirm"),
    path("calls/<uuid:pk>/reveal/", revealing.call, name="reveal-call"),
    path("connect/", agents.edit, name="connect-agent"),
    path("agents/", agents.index, name="agents"),
    path("agents/<slug:slug>/", agents.detail, name="agent"),
    path("agents/<slug:slug>/settings/", agents.edit, name="edit-agent"),
    path("agents/<slug:slug>/automatic-recovery/", agents.recover_automatically, name="recover-automatically"),
    path("agents/<slug:slug>/rules/", rules.edit, name="rules"),
    path("agents/<slug:slug>/tool/", tools.edit, name="describe-tool"),
    path("insights/", insights.page, name="insights"),
    path("audit/", audit.trail, name="audit"),
]
