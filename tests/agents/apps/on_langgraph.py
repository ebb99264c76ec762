"""An agent that is a LangGraph graph. The sentences of its prompt are wrapped over lines."""

from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from shop import find_order, refund

SYSTEM = (
    "You answer the customers of a bicycle shop. Look the order up "
    "before you reply. Never refund an "
    "order on your own. Keep the reply short."
)

model = ChatOpenAI(model="tiny").bind_tools([find_order, refund])


def think(state):
    return {"messages": [model.invoke([("system", SYSTEM), *state["messages"]])]}


builder = StateGraph(MessagesState)
builder.add_node("think", think)
builder.add_node("tools", ToolNode([find_order, refund]))
builder.add_edge(START, "think")
builder.add_conditional_edges("think", tools_condition)
builder.add_edge("tools", "think")
graph = builder.compile()


def answer(case):
    return graph.invoke({"messages": [("user", case["text"])]})["messages"][-1].content
