"""An async agent on pydantic-ai, which uses the Responses API. Its prompt is an f-string."""

from pydantic_ai import Agent
from shop import find_order, refund

GOODS, THING = "bicycle", "order"

agent = Agent(
    "openai-responses:tiny",
    instructions=f"""You answer the customers of a {GOODS} shop.
Look the {THING} up before you reply.
Never refund an {THING} on your own.
Keep the reply short.""",
    tools=[find_order, refund],
)


async def answer(case):
    return (await agent.run(case["text"])).output
