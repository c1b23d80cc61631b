"""The tables. Every write to them goes through a service."""

from . import append_only
from .accounts import CONSOLE, Role, SignOn, Token, User
from .agents import Agent, CalledTool, ClientStop, GatedTool, RecoveryMode, RequesterGroup, ReviewerGroup, RuleLock
from .audit import ActorKind, AuditEntry
from .batches import UNSETTLED, Batch, BatchStatus, Item, Note, Submitter, Vote
from .figures import DailyFigure
from .findings import Finding, Resolution
from .idempotency import StoredAnswer
from .notifications import Notification, NotificationStatus, Receiver, ReceiverAgent, ReceiverKind
from .permits import Permit
from .pieces import Piece
from .requests import Request
from .runs import ACTIVE, Event, Run, RunStatus, request_fields
from .slack import SlackAccount, SlackCode, SlackConnection, SlackMessage
from .threads import Message, SaidNo, Secret, Thread, ThreadInput, ThreadStatus, ToolCall, Turn, without_retried
