"""What the console keeps of a receipt: its `status`, the start of its `result`, and whether that was `cut`."""

from .values import Json

_LONGEST_RESULT = 100_000


def receipt_of(status: str, result: str, *, cut: bool | None = None) -> Json:
    """`cut` is the guard's word on whether it has cut the result, if it gave one."""
    receipt: Json = {"status": status, "result": result[:_LONGEST_RESULT]}
    if cut is not None:
        receipt["cut"] = cut or len(result) > _LONGEST_RESULT
    return receipt


def is_cut(receipt: Json) -> bool:
    """A receipt that does not say counts as cut if its result fills it. An erased one has no result."""
    return bool(receipt.get("cut", len(receipt["result"] or "") >= _LONGEST_RESULT))
