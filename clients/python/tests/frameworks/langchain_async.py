import asyncio

from . import langchain_blocking


def run(job, turn, loaded):
    def invoke(agent, *args, **kwargs):
        return asyncio.run(agent.ainvoke(*args, **kwargs))

    return langchain_blocking.run(job, turn, loaded, invoke)
