"""How each framework asks, wants to be answered, and reports results. No other package names a framework."""

from typing import Any

from .adk import ADK
from .ag2 import AG2
from .agent_framework import AgentFramework, AgentFramework10, AgentFrameworkChanges, AgentFrameworkPreview
from .agent_framework_dotnet import AgentFrameworkDotNet
from .agent_framework_workflow import AgentFrameworkWorkflow
from .agno import Agno
from .base import Dialect, Pause
from .claude_agent_sdk import ClaudeAgentSDK
from .crewai import CrewAI
from .langgraph import LangGraph
from .mastra import Mastra
from .pydantic_ai import PydanticAI
from .responses import Responses
from .standard import Standard
from .strands import Strands
from .tanstack import TanStack

# The first to recognise a pause takes it, so the narrower comes before the wider.
_FRAMEWORKS: list[Dialect] = [
    Responses(),
    AgentFrameworkWorkflow(),
    AgentFrameworkChanges(),
    AgentFramework10(),
    AgentFrameworkPreview(),
    AgentFramework(),
    AgentFrameworkDotNet(),
    ClaudeAgentSDK(),
    CrewAI(),
    Mastra(),
    LangGraph(),
    ADK(),
    Strands(),
    PydanticAI(),
    AG2(),
    TanStack(),
    Agno(),
]
STANDARD = Standard(_FRAMEWORKS)
DIALECTS: dict[str, Dialect] = {dialect.name: dialect for dialect in (*_FRAMEWORKS, STANDARD)}

# These show up in a stream before its dialect can be known.
HELPER_NAMES = frozenset(name for dialect in _FRAMEWORKS for name in dialect.helper_names)
SIGNAL_NAMES = frozenset(name for dialect in _FRAMEWORKS for name in dialect.signal_names)


def named(name: str) -> Dialect:
    return DIALECTS.get(name, STANDARD)


def recognise(pause: Pause) -> Dialect:
    return next(dialect for dialect in DIALECTS.values() if dialect.recognises(pause))


def guarded_call(name: str, arguments: Any) -> str | None:
    """For any framework's helper call, give the id of the call that it guards ("" if none).

    It is None for a real call.
    """
    guarded = (dialect.guarded_call(name, arguments) for dialect in _FRAMEWORKS if name in dialect.helper_names)
    return next((call_id for call_id in guarded if call_id is not None), None)
