"""The functions, modules, tests and sections that the docs name exist."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/README.md")]


def test_each_owner_and_step_names_a_function_in_its_module():
    steps = re.findall(r"\| `(\w+)` \| `([\w/]+\.py)` \|", (ROOT / "docs/design.md").read_text())
    assert len(steps) > 10
    assert [name for name, path in steps if f"def {name}(" not in (ROOT / "approvals" / path).read_text()] == []


def test_each_rule_of_evidence_names_its_modules_and_its_test():
    page = (ROOT / "docs/evidence.md").read_text()
    rules = re.findall(r"^(`.*\.py`); `(test_\w+)`$", page, re.MULTILINE)
    tests = "".join(path.read_text() for each in ("api", "guard") for path in (ROOT / "tests" / each).glob("*.py"))
    assert len(rules) == len(re.findall(r"^## \d+\. ", page, re.MULTILINE)) > 10
    for modules, test in rules:
        assert f"def {test}(" in tests
        assert all((ROOT / "approvals/agui/protocol" / path).is_file() for path in re.findall("`(.*?)`", modules))


def sections(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_each_link_leads_somewhere(page):
    for file, section in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not section or section in sections(target), f"{file}#{section}"
