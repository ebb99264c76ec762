"""The tools that the Python agents share."""


def find_order(order: int) -> str:
    """Looks up an order."""
    return f"Order {order} was delivered on Monday."


def refund(order: int) -> str:
    """Pays an order's price back."""
    return f"Order {order} is refunded."


TOOLS = {tool.__name__: tool for tool in (find_order, refund)}
PARAMETERS = {"type": "object", "properties": {"order": {"type": "integer"}}, "required": ["order"]}
