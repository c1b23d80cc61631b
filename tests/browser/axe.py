from pathlib import Path

_AXE = (Path(__file__).parent / "vendor/axe-core/axe.min.js").read_text()


def serious_faults(page):
    page.evaluate(_AXE)
    found = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
    serious = [each for each in found if each["impact"] in ("serious", "critical")]
    return [(each["id"], node["target"], node["failureSummary"]) for each in serious for node in each["nodes"][:3]]
