"""A small world in memory for the sample agents' tools to change."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from approvals.core.values import Json


class ToolError(Exception):
    pass


@dataclass
class Order:
    item: str
    paid: float
    refunded: float = 0


def _orders() -> dict[int, Order]:
    return {
        1042: Order("Espresso grinder", 249.00),
        1043: Order("Pour-over kettle", 1180.00),
        1051: Order("Filter papers, 400", 18.50),
        1060: Order("Travel mug", 32.00),
        1077: Order("Milk frother", 64.90),
    }


@dataclass
class Sandbox:
    orders: dict[int, Order] = field(default_factory=_orders)
    services: dict[str, str] = field(
        default_factory=lambda: {"checkout": "2.13.4", "search": "5.0.1", "mailer": "1.8.0"}
    )
    backups: list[str] = field(default_factory=lambda: [f"orders-{month}" for month in ("jan", "feb", "mar", "apr")])
    log: list[tuple[datetime, str]] = field(default_factory=list)

    def run(self, tool: str, arguments: Json) -> str:
        """Really execute a tool. The log shows what ran, to compare with what the console says."""
        outcome: str = getattr(self, f"_{tool}")(**arguments)
        self.log.append((datetime.now(UTC), outcome))
        return outcome

    def _refund_order(self, order: int, amount: float, reason: str) -> str:
        found = self.orders.get(order)
        if found is None or not 0 < amount <= found.paid - found.refunded:
            raise ToolError(f"Order {order} has no {amount:.2f} left to refund.")
        found.refunded += amount
        return f"Refunded {amount:.2f} on order {order}."

    def _send_email(self, to: str, subject: str, body: str) -> str:
        return f"Put “{subject}” for {to} in the sandbox's outbox."

    def _deploy_service(self, service: str, version: str, **rollout: Any) -> str:
        if service not in self.services:
            raise ToolError(f"There is no service called {service}.")
        self.services[service] = version
        return f"Deployed {service} {version}."

    def _delete_backup(self, name: str) -> str:
        if name not in self.backups:
            raise ToolError(f"There is no backup called {name}.")
        self.backups.remove(name)
        return f"Deleted the backup {name}."


sandbox = Sandbox()
