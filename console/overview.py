"""What `approval-console --help` prints. Django's tools for developers still run, but are not listed."""

import pkgutil
from importlib import import_module

import django

from approvals.management import commands

_FROM_DJANGO = {
    "check": "Check the settings, and with --deploy that they are fit for production.",
    "migrate": "Bring the tables up to date, as serve does.",
}
_FOR_DEVELOPERS = {"flush"}


def overview() -> str:
    django.setup()
    summaries = dict(_FROM_DJANGO)
    for module in pkgutil.iter_modules(commands.__path__):
        if module.name not in _FOR_DEVELOPERS:
            summaries[module.name] = import_module(f"{commands.__name__}.{module.name}").Command.help
    width = max(map(len, summaries))
    lines = ["Usage: approval-console COMMAND [OPTIONS]", "", "Commands:"]
    for name, summary in sorted(summaries.items()):
        first_sentence = summary.partition(". ")[0].removesuffix(".")
        lines.append(f"  {name:{width}}  {first_sentence}.")
    lines += ["", "COMMAND --help explains one of them, and --version prints the console's version."]
    return "\n".join(lines)
