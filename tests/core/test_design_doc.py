"""The functions, modules and tests that the docs name or print exist."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
DESIGN = (ROOT / "docs/design.md").read_text()


def test_each_step_names_a_function_in_its_module():
    steps = re.findall(r"\| `(\w+)` \| `([\w/]+\.py)` \|", DESIGN)
    assert len(steps) > 10
    assert [name for name, path in steps if f"def {name}(" not in (ROOT / "approvals" / path).read_text()] == []


def test_each_rule_names_its_modules_and_its_test():
    rules = re.findall(r"^(`.*\.py`); `(test_\w+)`$", DESIGN, re.MULTILINE)
    tests = "".join(path.read_text() for each in ("api", "guard") for path in (ROOT / "tests" / each).glob("*.py"))
    assert len(rules) == len(re.findall(r"^### \d+\. ", DESIGN, re.MULTILINE))
    for modules, test in rules:
        assert f"def {test}(" in tests
        assert all((ROOT / "approvals/core" / path).is_file() for path in re.findall("`(.*?)`", modules))
