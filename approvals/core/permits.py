"""Why a permit can be refused."""

from enum import StrEnum


class Refusal(StrEnum):
    NOT_APPROVED = "not_approved"
    LAPSED = "approval_lapsed"
    ALREADY_USED = "already_used"
    GRANT_ENDED = "grant_ended"
    VOIDED = "attempt_voided"

    @property
    def code(self) -> str:
        """To whoever asks for a permit, an approval that has lapsed is no approval."""
        if self == Refusal.LAPSED:
            return Refusal.NOT_APPROVED
        return self

    @property
    def reason(self) -> str:
        """Say why, as the end of a sentence."""
        return _REASONS[self]


_REASONS = {
    Refusal.NOT_APPROVED: "it has no approval for these arguments",
    Refusal.LAPSED: "its approval has been taken back, or no longer counts",
    Refusal.ALREADY_USED: "its approval has already been used",
    Refusal.GRANT_ENDED: "the run that it belongs to is over",
    Refusal.VOIDED: "an attempt at this call got no answer in time, so the tool never started",
}
