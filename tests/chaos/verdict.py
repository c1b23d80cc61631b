"""The console's record, against the reviewers' books and the agent's count."""

from collections import Counter, defaultdict

from tests.support.client import target


def broken_promises(client, cases, agent):
    batches = {batch["id"]: batch for batch in client.all("batches/")}
    threads = {thread["id"]: thread for thread in client.all("threads/")}
    submits = Counter(each["data"]["batch"] for each in client.all("audit/?action=batch.submitted"))
    approved = {name for case in cases for _, said in case.submits for name in said if said[name] == "approve"}
    chips, executions = defaultdict(list), agent.executions
    for call in client.all("tool-calls/"):
        chips[target(call)].append(call)

    if threads.keys() != {case.thread for case in cases}:
        yield "The threads stored are not those that were acknowledged."
    yield from (f"Thread {pk} is left running." for pk, thread in threads.items() if thread["status"] == "running")
    for case in (case for case in cases if case.batch):
        if len(case.submits) != 1 or submits[case.batch] != 1:
            yield f"Batch {case.batch}: {len(case.submits)} submits acknowledged, {submits[case.batch]} audited."
        yield from lost_decisions(case, batches[case.batch])
    for name, count in executions.items():
        if count > 1 or name not in approved or name not in chips:
            yield f"{name} ran {count} times. Approved: {name in approved}. Has a chip: {name in chips}."
    for name, calls in chips.items():
        said = Counter(call["status"] for call in calls)
        surely = said["executed"] + said["failed"]
        if said["running"] or not surely <= executions[name] <= surely + said["unconfirmed"]:
            yield f"{name} is {', '.join(said)}, and ran {executions[name]} times."
        if name in approved and not said["executed"] and not threads[calls[0]["thread"]]["needs_attention"]:
            yield f"{name} was approved and is {', '.join(said)}, and nobody is told."


def resumes_started_twice(agent):
    yield from (f"The agent started {count} resumes for {name}." for name, count in agent.started.items() if count > 1)


def needless_doubts(client, agent):
    """With the guard, a call is in doubt only if its process died between the permit and the receipt."""
    interrupted = agent.interrupted
    for call in client.all("tool-calls/?status=unconfirmed"):
        if target(call) not in interrupted or "permit" not in [entry["kind"] for entry in call["evidence"]]:
            runs = [(run["kind"], run["status"], run["error"]) for run in client.all(f"runs/?thread={call['thread']}")]
            signs = [(entry["kind"], entry["run"]) for entry in call["evidence"]]
            yield f"{target(call)} is unconfirmed, with the evidence {signs}, after the runs {runs}."


def lost_decisions(case, batch):
    stored = {(item["id"], vote["by"]): vote["action"] for item in batch["items"] for vote in item["votes"]}
    if not case.votes.items() <= stored.items():
        yield f"Batch {case.batch} lost an acknowledged vote."
    decided = {target(item): item["decision"] and item["decision"]["action"] for item in batch["items"]}
    for name, said in case.submits:
        if (batch["submitted_by"], decided) != (name, said):
            yield f"Batch {case.batch} is not as {name} submitted it."
