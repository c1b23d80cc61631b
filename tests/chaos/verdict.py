"""The console's record, against the reviewers' books and the agent's count."""

from collections import Counter

from tests.support.client import target

EXECUTIONS = {"executed": {1}, "failed": {1}, "unconfirmed": {0, 1}, "running": set()}  # any other chip says none


def broken_promises(client, cases, agent):
    batches = {batch["id"]: batch for batch in client.all("batches/")}
    threads = {thread["id"]: thread for thread in client.all("threads/")}
    chips = {target(call): call for call in client.all("tool-calls/")}
    submits = Counter(entry["thread"] for entry in client.all("audit/") if entry["action"] == "batch.submitted")
    approved = {name for case in cases for _, said in case.submits for name in said if said[name] == "approve"}

    if threads.keys() != {case.thread for case in cases}:
        yield "The threads stored are not those that were acknowledged."
    yield from (f"Thread {pk} is left running." for pk, thread in threads.items() if thread["status"] == "running")
    for case in (case for case in cases if case.batch):
        if len(case.submits) != 1 or submits[case.thread] != 1:
            yield f"Batch {case.batch}: {len(case.submits)} submits acknowledged, {submits[case.thread]} audited."
        yield from lost_decisions(case, batches[case.batch])
    yield from (f"The agent started {count} resumes for {name}." for name, count in agent.started.items() if count > 1)
    for name, count in agent.executions.items():
        if count > 1 or name not in approved or name not in chips:
            yield f"{name} ran {count} times. Approved: {name in approved}. Has a chip: {name in chips}."
    for name, call in chips.items():
        if agent.executions[name] not in EXECUTIONS.get(call["status"], {0}):
            yield f"{name} is {call['status']}, and ran {agent.executions[name]} times."
        if name in approved and call["status"] != "executed" and not threads[call["thread"]]["needs_attention"]:
            yield f"{name} was approved and is {call['status']}, and nobody is told."


def lost_decisions(case, batch):
    stored = {(item["id"], vote["by"]): vote["action"] for item in batch["items"] for vote in item["votes"]}
    if not case.votes.items() <= stored.items():
        yield f"Batch {case.batch} lost an acknowledged vote."
    decided = {target(item): item["decision"] and item["decision"]["action"] for item in batch["items"]}
    for name, said in case.submits:
        if (batch["submitted_by"], decided) != (name, said):
            yield f"Batch {case.batch} is not as {name} submitted it."
