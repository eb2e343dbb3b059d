"""What only LangChain's adapter has to handle."""

from types import SimpleNamespace

import pytest
from frameworks.langchain_blocking import scripted_model
from langchain.agents import create_agent
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from turnstate import Turnstate
from turnstate.langchain import guard

MESSAGE = {"messages": "Go."}


@tool(response_format="content_and_artifact")
def refund():
    """Has an artifact."""
    return "paid", {"id": 7}


@tool
def move(runtime: ToolRuntime):
    """Returns a Command."""
    return Command(update={"messages": [ToolMessage("moved", tool_call_id=runtime.tool_call_id)]})


@tool
def search():
    """Is not guarded."""
    return "found"


@pytest.fixture
def turn(server, session):
    return Turnstate(server.url, server.token).turn(session=session, key="msg-1")


def agent_of(tools, middleware):
    """Returns an agent whose model calls each tool once."""
    calls = [{"name": each.name, "args": {}, "id": each.name} for each in tools]
    model = scripted_model(SimpleNamespace(next_calls=lambda heard: [] if heard else calls))
    agent = create_agent(model, tools, middleware=middleware, checkpointer=InMemorySaver())
    return agent.with_config(configurable={"thread_id": "chat"})


def test_an_artifact_is_replayed_and_a_command_is_not(turn):
    def replies():
        middleware = [guard(turn, [refund], ask=False), guard(turn, [move], ask=False)]
        return agent_of([refund, move, search], middleware).invoke(MESSAGE)["messages"][2:-1]

    assert [reply.content for reply in replies()] == ["paid", "moved", "found"]
    paid, moved, found = replies()
    assert (paid.content, paid.artifact, found.content) == ("paid", {"id": 7}, "found")
    assert "has run, and succeeded" in moved.content


def test_a_resume_value_decides_nothing_and_a_pending_call_interrupts_again(turn, server, session):
    agent = agent_of([refund], [guard(turn, [refund], suspend=True)])
    for sent in [MESSAGE, Command(resume="allow_once"), None]:
        assert agent.invoke(sent)["__interrupt__"][0].value["state"] == "pending"
    server.answer(session, "allow_once")
    assert agent.invoke(None)["messages"][-2].content == "paid"


def test_a_no_to_a_guarded_call_inside_a_tool_is_not_told_as_a_no_to_that_tool(turn, server, session):
    @tool
    def pay():
        """Makes a guarded call of its own."""
        return turn.call("email", {}, lambda _: "sent")

    turn.ask("email", {})
    server.answer(session, "deny_call")
    with pytest.raises(RuntimeError, match="pay started and may have had an effect"):
        agent_of([pay], [guard(turn, [pay], ask=False)]).invoke(MESSAGE)


def test_a_tools_name_is_refused_since_a_misspelt_one_would_guard_nothing(turn):
    with pytest.raises(TypeError, match="not names"):
        guard(turn, ["refund"])
