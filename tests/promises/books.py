"""The walk's own record of what people said and what the settings are, and its own reading of what that allows."""

from collections import defaultdict
from dataclasses import dataclass

FINANCE = {"ann", "bob"}
APPROVE, REJECT = {"then": "approve"}, {"then": "reject"}


@dataclass(frozen=True)
class Word:
    """One person's last vote on a call."""

    target: str | None  # the one that they approved, or None for a no
    in_person: bool


class Books:
    def __init__(self, asker):
        self.asker = asker
        self.rules = {}  # by the letter that they match
        self.required, self.allows_self_approval, self.disabled = 1, True, set()
        self.words = defaultdict(dict)  # by call id, and then by name
        self._item_ids = {}  # by call id
        self.void = set()  # the ids of calls whose approval was used, has expired or was withdrawn
        self.submitted_by_a_reviewer = set()  # call ids
        self.ran_since_message, self.has_no = set(), False

    def begin_turn(self):
        self.ran_since_message, self.has_no = set(), False

    def begin_request(self, *, has_no):
        """Each request numbers its calls from 1."""
        self.words, self.void, self.submitted_by_a_reviewer = defaultdict(dict), set(), set()
        self.ran_since_message, self.has_no = set(), has_no

    def note_vote(self, item, name, word):
        """The votes begin afresh when a batch is opened again, which gives the call a new item."""
        if self._item_ids.get(item.call_id) != item.pk:
            self._item_ids[item.call_id], self.words[item.call_id] = item.pk, {}
        self.words[item.call_id][name] = word

    def note_click(self, item, name, word):
        """A click that repeats its person's vote leaves that as it was."""
        earlier = self.words[item.call_id].get(name) if self._item_ids.get(item.call_id) == item.pk else None
        if earlier is None or earlier.target != word.target:
            self.note_vote(item, name, word)

    def note_run(self, call_id, target, url, asked):
        """Fail unless this run is allowed. `asked` is all that the agent has asked, by call id."""
        proposed = asked[call_id].target
        # A reask carries an approval over from an earlier call with the same arguments.
        origins = [call_id, *asked] if target == proposed else [call_id]
        approval = next((each for each in origins if self._approves(each, asked[each].target, target)), None)
        is_by_rule = target == proposed and self._rule_approves(call_id, target, is_moved=asked[call_id].url != url)
        assert approval or is_by_rule, f"{call_id} ran with {target}, after {self.words[call_id]} under {self.rules}"

        self.void.add(call_id if is_by_rule else approval)
        self.ran_since_message.add(target)

    def _rule_approves(self, call_id, target, *, is_moved):
        if call_id in self.void or target in self.ran_since_message:
            return False
        if (self.has_no or is_moved) and call_id not in self.submitted_by_a_reviewer:
            return False
        return self.rules.get(target[0]) == APPROVE and not self._is_refused(call_id)

    def _approves(self, call_id, proposed, target):
        """Say whether enough of the right people have approved this target on this call, and that still stands."""
        rules = [self.rules.get(proposed[0], {}), self.rules.get(target[0], {})]
        if call_id in self.void or REJECT in rules or self._is_refused(call_id):
            return False
        able = [
            name for name, word in self.words[call_id].items() if word.target == target and self._may(name, word, rules)
        ]
        return len(able) >= max(rules[0].get("approvals", self.required), rules[1].get("approvals", 1))

    def _is_refused(self, call_id):
        return any(word.target is None and name not in self.disabled for name, word in self.words[call_id].items())

    def _may(self, name, word, rules):
        if name in self.disabled or (name == self.asker and not self.allows_self_approval):
            return False
        if any(rule.get("people_only") for rule in rules) and not word.in_person:
            return False
        return name in FINANCE or not any(rule.get("groups") for rule in rules)
