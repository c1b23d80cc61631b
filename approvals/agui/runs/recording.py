"""Storing a run as it streams: its events, and the calls and messages that they changed."""

import math
from collections.abc import Callable, Collection, Mapping
from itertools import chain

from django.conf import settings
from django.db import connection
from django.utils import timezone

from approvals.core import runs
from approvals.core.audiences import without_keys, without_secrets
from approvals.core.limits import LimitExceeded
from approvals.core.masks import Place
from approvals.core.values import as_dict, as_dicts, as_text, parsed, storable
from approvals.models import Agent, Event, Run, RunStatus, Thread
from approvals.presenting import secrets
from approvals.threads.locking import lock_for_progress, lock_thread

from ..protocol.outcome.conclusion import Ending, Outcome, Transport, conclude
from ..protocol.responses.credentials import without_credentials
from ..protocol.resume import recovery, requests
from ..protocol.run import AgentSettings, RunFacts
from ..protocol.stream.fold import Fold
from . import claims, client_tools, conversations, grants, pieces, sending
from .claims import Claim
from .finish import apply_outcome

_EVENTS_AT_ONCE = 166  # Some builds of SQLite take only 999 values in a statement.


class Recording:
    """One claimed run, with what it has received. `flush` and `finish` can be repeated after a database error."""

    def __init__(self, claim: Claim, check_deadline: Callable[[], None] = lambda: None) -> None:
        self.claim = claim
        self.run = (
            Run.objects.defer(None).select_related("thread__agent", "thread__input", "batch").get(pk=claim.run_id)
        )
        conversation = conversations.load_conversation(self.run.thread)
        run = _core_run(self.run)
        # It is stored only when the run is sent, or has ended.
        if self.run.sent_at:
            self._starting = []
        else:
            self._starting = requests.note_sent(conversation, run.answers, resends=run.resends)
        self.fold = Fold(conversation, run, check_deadline)
        self.fold.recorder.guarded_tools = frozenset(self.run.guarded_tools)
        self.grant = grants.new_grant()
        self.secrets: list[str] = []  # The request's body holds these, and an error may quote them.
        self.sequence = self.run.thread.sequence
        self.unstored: list[tuple[int, str]] = []  # These are frames, each with its sequence number.
        self.over_limit: Ending | None = None
        self.text_is_due = True  # This says whether a flush also writes streamed text into its message.
        self._outcome: Outcome | None = None

    def mark_sent(self, deadline: float = math.inf) -> None:
        sending.mark_sent(self.claim, self.run, self.fold.run.answers, self.grant, self._starting, deadline)

    def feed(self, frame: str) -> None:
        """Fold one frame into the conversation. After a limit, what came before is kept and the rest is dropped."""
        if not self.over_limit:
            frame = self._without_secrets(frame)
            self.sequence += 1
            self.unstored.append((self.sequence, frame))
            try:
                self.fold.feed(frame, self.sequence)
            except LimitExceeded as error:
                self.stop(str(error))

    def _without_secrets(self, frame: str) -> str:
        frame = frame.replace(self.grant, "[hidden]")  # Some agents repeat their request's headers.
        if self.run.protocol == runs.Protocol.RESPONSES:
            return without_credentials(frame, self._without_secrets_in_error)
        if '"RUN_ERROR"' in frame and as_dict(parsed(frame)).get("type") == "RUN_ERROR":
            return without_keys(frame, self.run.thread.agent.url)
        return frame

    def _without_secrets_in_error(self, text: str) -> str:
        return without_secrets(without_keys(text, self.run.thread.agent.url), self.secrets)

    def stop(self, limit: str) -> None:
        self.over_limit = self.over_limit or Ending(Transport.STOPPED, limit)

    def end_grant(self) -> None:
        """Call this before `conclude`, if the run has guarded tools. Any other run's grant ends with the run."""
        grants.end(self.claim, self.fold.conversation)

    def conclude(self, ending: Ending) -> Outcome:
        self._outcome = self._outcome or conclude(self.fold, self.over_limit or ending, timezone.now())
        return self._outcome

    def finish(self, ending: Ending) -> None:
        """Commit the whole outcome at once. Only then does the thread stop `running`."""
        outcome = self.conclude(ending)
        with lock_thread(self.claim.thread_id) as thread:
            self.run.status = RunStatus(outcome.result)
            self.run.error = outcome.error
            ended = {"status": self.run.status, "error": outcome.error, "finished_at": timezone.now()}
            claims.update_claimed([self.claim], **ended, queued_because="")
            _store({thread: self})
            self._keep_session(thread)
            apply_outcome(thread, self.run, self.fold, outcome)

    def _keep_session(self, thread: Thread) -> None:
        translation = self.fold.reader.translation
        if translation and translation.session_id:
            thread.input.session_id = translation.session_id
            thread.input.save(update_fields=["session_id"])


def _core_run(run: Run) -> RunFacts:
    thread = run.thread
    items = conversations.last_turn_items(run.thread)
    answers = []
    if run.batch_id:
        sent = conversations.with_ids(items, run.item_ids)
        if run.kind in runs.RELEASES:
            answers = recovery.refusing(sent)
        else:
            answers = recovery.as_decided(sent)
    declared = (as_text(each.get("name")) for each in as_dicts(as_dict(run.request).get("tools")))
    tools = client_tools.permitted(thread.agent, declared)
    dialect = (run.batch or thread).dialect
    own = _settings_of(thread.agent, run.protocol)
    return RunFacts(run.number, run.kind, own, dialect, tools, answers, items, run.stall, run.protocol)


def _settings_of(agent: Agent, protocol: str) -> AgentSettings:
    dialect = agent.dialect
    if protocol == runs.Protocol.RESPONSES:
        dialect = protocol
    return AgentSettings(
        dialect, agent.refusal_pattern, agent.answer_templates, agent.deadline_seconds, settings.LIMITS
    )


def flush(recordings: Collection[Recording]) -> None:
    """Store the progress of these runs in one transaction: of all, or if any claim is lost, of none."""
    by_thread = {recording.claim.thread_id: recording for recording in recordings}
    for recording in recordings:
        if recording.text_is_due:
            recording.fold.sync()
    with lock_for_progress(by_thread) as threads:
        claims.update_claimed([recording.claim for recording in recordings])
        _store({thread: by_thread[thread.pk] for thread in threads})
    for recording in recordings:
        recording.unstored.clear()
        recording.fold.conversation.mark_stored()


def abort(claim: Claim, cause: str) -> Run:
    """End a run from what is stored of it, when nobody is reading its stream any more."""
    recording = Recording(claim)
    recording.end_grant()
    recording.finish(Ending(Transport.STOPPED if recording.run.sent_at else Transport.UNDELIVERED, cause))
    return recording.run


def _store(recordings: Mapping[Thread, Recording]) -> None:
    _insert_events(recordings)
    for thread, recording in recordings.items():
        unfinished = recording.fold.call_events.unfinished()  # Their events are being stored already.
        secrets.learn(thread, (Place(tool, text) for tool, text in unfinished))
        grants.take_permits(thread, recording.fold.conversation)
        thread.sequence = recording.sequence
        thread.input = recording.run.thread.input
    conversations.save_conversations({thread: recording.fold.conversation for thread, recording in recordings.items()})


def _insert_events(recordings: Mapping[Thread, Recording]) -> None:
    """This uses plain SQL, because a model instance for each event would cost ten times as much."""
    rows = []
    now = Event._meta.get_field("at").get_db_prep_value(timezone.now(), connection)
    for thread, recording in recordings.items():
        ids = (thread.pk.hex, recording.run.pk.hex)  # SQLite stores them so, and PostgreSQL can read that.
        # A commit can succeed and still report an error, so some may be stored already.
        for sequence, frame in recording.unstored:
            if sequence > thread.sequence:
                packed = pieces.pack(thread, text := storable(frame))
                rows.append((*ids, sequence, "" if packed else text, packed, now))
    insert = f"INSERT INTO {Event._meta.db_table} (thread_id, run_id, sequence, plain_data, packed_data, at) VALUES "
    with connection.cursor() as cursor:
        for start in range(0, len(rows), _EVENTS_AT_ONCE):
            some = rows[start : start + _EVENTS_AT_ONCE]
            places = ", ".join(["(%s, %s, %s, %s, %s, %s)"] * len(some))
            cursor.execute(insert + places, list(chain.from_iterable(some)))
