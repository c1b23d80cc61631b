"""Rows written straight into the tables, for pages that need more history than agents could make quickly."""

import json

from approvals.models import Batch, Item, Message, Run, Thread, ThreadInput, ToolCall, Turn


def stock_thread(agent, requester, *, title="Ship it", turns=1, items=1, waiting=True, tool="deploy"):
    """Each turn is a message and a batch. The last has `items` items, and is left open if it is `waiting`."""
    status = "waiting" if waiting else "idle"
    thread = Thread(
        agent=agent, requester=requester, title=title, turn=turns, run_count=turns, batch_count=turns, status=status
    )
    thread.external_id, thread.undecided = str(thread.pk), items * waiting
    thread.save()
    rows = {model: [] for model in (Turn, Run, Message, Batch, ToolCall, Item)}
    for turn in range(1, turns + 1):
        is_open, own = waiting and turn == turns, {"thread": thread, "number": turn}
        rows[Turn].append(Turn(**own, sender=requester))
        rows[Run].append(run := Run(**own, turn=turn, kind="message", status="paused"))
        said = {"role": "user", "origin": "user", "author": requester.username, "body": {"content": f"turn {turn}"}}
        said["search_text"] = title.casefold()
        rows[Message].append(Message(**own, **said, position=turn, run_number=turn, message_id="m", version=1))
        rows[Batch].append(batch := Batch(**own, run=run, turn=turn, status="open" if is_open else "settled"))
        for position in range(items if turn == turns else 1):
            number, text = (
                turn + position,
                json.dumps({"target": f"Straße-{turn + position}", "replicas": 3}, ensure_ascii=False),
            )
            shared = {"call_id": f"call-{number}", "argument_sources": {"stream": text}}
            call = ToolCall(thread=thread, number=number, run_number=turn, name=tool, version=1, **shared)
            call.status, call.search_text = "waiting" if is_open else "executed", f"{tool} {text}".casefold()
            item = Item(batch=batch, position=position, tool_call=call, call_number=number, tool=tool, **shared)
            item.kind, item.interrupt_id, item.editable = "approval", f"ask-{number}", True
            item.answer_format = {"flag": "approved"}
            item.decision = None if is_open else {"action": "approve", "by": ["ann"]}
            rows[ToolCall].append(call)
            rows[Item].append(item)
    for model, each in rows.items():
        model.objects.bulk_create(each)
    ThreadInput.objects.create(thread=thread)
    thread.current_batch = batch if waiting else None
    thread.save()
    return thread
