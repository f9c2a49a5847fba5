"""What a running search or seal tells its caller."""

from typing import Any

from contracts.spend import Spend


class Progress:
    """Says nothing. Override what you want to hear of."""

    def note(self, text: str) -> None:
        """Something that the user should know."""

    def step(self, text: str, episodes: int | None = None) -> None:
        """A phase begins, which may play up to this many episodes."""

    def played(self, spend: Spend) -> None:
        """An episode was stored."""

    def settled(self, edit: dict[str, Any]) -> None:
        """An edit was adopted, dropped or found invalid."""

    def decided(self, attempt: dict[str, Any]) -> None:
        """An attempt has its verdict."""
