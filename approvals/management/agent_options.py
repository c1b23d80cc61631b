"""The options that say how to reach an agent. `agent` and `probe` share them."""

from argparse import ArgumentTypeError
from typing import Any

from django.core.management.base import CommandError, CommandParser

from approvals.agents import registry
from approvals.core.runs import Protocol
from approvals.core.strict_json import read_json


def add_to(parser: CommandParser) -> None:
    parser.add_argument("--header", action="append", metavar="'NAME: VALUE'", help="may be repeated")
    protocols = [each.value for each in Protocol]
    parser.add_argument("--protocol", choices=protocols, help="by default, responses if a new agent's URL ends in that")
    parser.add_argument(
        "--request-fields", type=json_value, metavar="JSON", help="what goes into each Responses request"
    )
    parser.add_argument("--dialect", choices=registry.AG_UI_DIALECTS)


def json_value(text: str) -> Any:
    try:
        return read_json(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def headers_from(lines: list[str] | None) -> dict[str, str] | None:
    if not lines:
        return None
    if any(":" not in line for line in lines):
        raise CommandError("Write a header as 'Name: value'.")
    return {name.strip(): value for name, _, value in (line.partition(":") for line in lines)}
