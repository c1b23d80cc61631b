"""What every test agent shares: the model's script, the side effect, and the routes that tests observe.

The model answers `deploy a ?k b:why` with three parallel calls: `deploy(target="a")`, which needs approval,
`lookup(key="k")`, which does not, and `deploy(target="b", reason="why")`. The target `boom` raises after its effect,
and `true` returns a bare `True`. One that begins `rich` gets the further arguments that `guarded.py` describes.

- `GET /ledger` lists the targets that were really deployed, in order.
- `GET /prompt` is what the model was last given, as text.
- `POST /recipe/` is the framework's recipe in docs/recipes.md, run as it is written there.
"""

import re
import sys
import types
from pathlib import Path
from uuid import uuid4

import uvicorn
from guarded import under_its_routes
from starlette.responses import JSONResponse
from starlette.routing import Mount, Route

PORT, RECIPES = int(sys.argv[1]), Path(sys.argv[2])
_ledger, _prompt = [], [""]


def execute(target):
    _ledger.append(target)
    if target == "boom":
        raise RuntimeError("boom exploded")
    return True if target == "true" else f"deployed {target}"


def plan(text, prompt):
    """The calls that a closing user message asks for, each as its id, name and arguments."""
    _prompt[0] = str(prompt)
    if text.startswith("deploy "):
        words = text.split()[1:]
    else:
        # Asked to repeat calls, the model obeys, except that it gets `drift` wrong and skips `lazy`, as real ones may.
        quoted = re.findall(r'"target":\s*"([^"]+)"', text)
        words = ["drifted" if word == "drift" else word for word in quoted if word != "lazy"]
    return [(f"call_{uuid4().hex[:12]}", *_call(word)) for word in words]


def _call(word):
    if word.startswith("?"):
        return "lookup", {"key": word[1:]}
    if word.startswith("rich"):
        rollout = {"percent": 5, "regions": ["us", "eu"], "starts": "2030-01-02T03:04Z"}
        return "deploy", {"target": word, "amount": 249, "region": "us", "day": "2030-01-02", "rollout": rollout}
    return "deploy", dict(zip(("target", "reason"), word.split(":"), strict=False))


def recipe(heading, model, **more):
    """The app that the code under this heading builds, when the reader's own module holds the scripted model."""
    code = RECIPES.read_text().split(f"## {heading}\n")[1].split("```python\n")[1].split("```")[0]
    own = sys.modules["myproject"] = types.ModuleType("myproject")
    vars(own).update(model=model, ship=execute, **more)
    module = sys.modules["recipe"] = types.ModuleType("recipe")
    exec(code, vars(module))
    return module.app


def serve(app, recipe_app=None):
    app.router.routes += [
        Route("/ledger", lambda _: JSONResponse(_ledger)),
        Route("/prompt", lambda _: JSONResponse(_prompt[0])),
        *([Mount("/recipe", recipe_app)] if recipe_app else []),
    ]
    uvicorn.run(under_its_routes(app), host="127.0.0.1", port=PORT, log_level="warning")
