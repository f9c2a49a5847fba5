"""What the warm parent builds once, and each fork gets a private copy of."""

from functools import cached_property
from typing import Any

from pydantic import ValidationError
from tau2.environment.tool import Tool
from tau2.environment.toolkit import ToolType
from tau2.registry import registry

ENVIRONMENTS = 3
"""One to play in, and two in which the grader replays the episode and the gold actions."""


class LoadedDomain:
    def __init__(self, domain: str) -> None:
        self._build = registry.get_env_constructor(domain)
        self._unused = [self._build() for _ in range(ENVIRONMENTS)]
        registry.get_env_constructor = lambda _: self.environment
        Tool.openai_schema = cached_property(Tool.openai_schema.fget)
        Tool.openai_schema.__set_name__(Tool, "openai_schema")

        sample = self._unused[0]
        self.tools = {tool.name: tool for tool in sample.get_tools()}
        self.user_tools = sample.get_user_tools() if sample.user_tools else []
        self.writes = {name for name in self.tools if sample.tools.tool_type(name) == ToolType.WRITE}
        for tool in [*self.tools.values(), *self.user_tools]:
            _ = tool.openai_schema

    def environment(self, **options: Any) -> Any:
        """An environment that nothing has touched."""
        return self._unused.pop() if self._unused and not any(options.values()) else self._build(**options)

    def fits(self, call: Any) -> bool:
        """Whether a call names one of the agent's tools, with the arguments that its schema asks for."""
        if (tool := self.tools.get(call.name)) is None:
            return False
        try:
            tool.params.model_validate(call.arguments)
        except ValidationError:
            return False
        return set(call.arguments) <= set(tool.params.model_fields)
