import pickle

from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from turnstate.langchain import guard


def run(job, turn, loaded, invoke=lambda agent, *args, **kwargs: agent.invoke(*args, **kwargs)):
    saver, saved = InMemorySaver(), job.folder / "checkpoints"
    if job.resume:
        saver.storage["chat"][""], writes, saver.blobs = pickle.loads(saved.read_bytes())
        saver.writes.update(writes)
    tools = [tool(function) for function in job.functions()]
    middleware = [guard(lambda context: context["turn"], tools, **job.options)]
    agent = create_agent(scripted_model(job), tools, middleware=middleware, checkpointer=saver)
    loaded()
    sent = None if job.resume else {"messages": [HumanMessage(job.message, id=job.key)]}
    result = invoke(agent, sent, {"configurable": {"thread_id": "chat"}}, context={"turn": turn})
    interrupts = result.get("__interrupt__", [])
    if interrupts:
        saved.write_bytes(pickle.dumps([saver.storage["chat"][""], dict(saver.writes), dict(saver.blobs)]))
    return len(interrupts)


def scripted_model(job):
    class ScriptedModel(GenericFakeChatModel):
        def bind_tools(self, *_, **__):
            return self

        def _generate(self, messages, *args, **kwargs):
            heard = [message.content for message in messages if message.type == "tool"]
            self.messages = iter([AIMessage("", tool_calls=job.next_calls(heard))])
            return super()._generate(messages, *args, **kwargs)

    return ScriptedModel(messages=iter([]))
