import json
import os
import re
import subprocess
import sys
from pathlib import Path

import httpx

from tests.support.process import free_port
from tests.support.streams import STARTED, approval, executing, paused, proposes
from tests.support.waiting import eventually
from tests.team.support import unique

PAGE = Path(__file__).parents[2] / "docs" / "automation.md"


def refunding(request):
    if "resume" in request:
        return executing("it")
    arguments = json.dumps({"amount": int(request["messages"][-1]["content"])})
    return [STARTED, *proposes("it", name="refund", arguments=arguments), paused(approval("it"))]


def test_the_documented_script_approves_a_small_refund_and_leaves_a_large_one(console, root, app, staff, scripted):
    page, port, bot = PAGE.read_text(), free_port(), staff.hire("reviewer")
    slug = root.register(scripted(always=refunding).url)
    documented = json.loads(re.search(r"'(\{.*\})'", page)[1].replace("9100", str(port)))
    receiver = root.ok("POST", "receivers/", {**documented, "name": unique("bot"), "agents": [slug]})
    settings = {"CONSOLE_URL": console.url, "CONSOLE_TOKEN": bot.token, "WEBHOOK_SECRET": receiver["secret"]}
    script = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    environment = {**os.environ, **settings, "PORT": str(port), "no_proxy": "127.0.0.1"}
    with subprocess.Popen([sys.executable, "-c", script], env=environment) as process:
        try:
            eventually(lambda: httpx.post(f"http://127.0.0.1:{port}/", json={}, trust_env=False).status_code == 401)
            large, small = app.start(slug, "5000"), app.start(slug, "20")
            eventually(lambda: len(root.all(f"notifications/?receiver={receiver['id']}&status=delivered")) == 2)
        finally:
            root.ok("DELETE", f"receivers/{receiver['id']}/")
            process.kill()
    assert (small.chips, large.chips) == ([(20, "executed")], [(5000, "waiting")])
    (submitted,) = root.all(f"audit/?thread={small.id}&action=batch.submitted")
    assert (submitted["actor"], submitted["token"]) == (bot.name, bot.token_id)
