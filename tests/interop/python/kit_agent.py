"""An agent on the Python kit, old or new. With remote-agents in its config it is a caller, and otherwise a worker."""

import functools
from importlib.metadata import version
from typing import Any

import uvicorn
from a2a.types import Message
from bat.agent import AgentApplication, AgentGraph, AgentState, AgentTaskResult
from bat.chat_model_client import ChatModelClient, ChatModelClientConfig
from bat.prebuilt import CallAgentNode
from langchain_core.messages import HumanMessage
from langgraph.graph import END, START
from langgraph.types import interrupt

OLD = version("bat-adk") == "2026.3"
WORKING, ASKING, DONE, FAILED = ("working", "input-required", "completed", "error") if OLD else (2, 6, 3, 4)


class State(AgentState):
    query: str
    reply: str = ""
    output: str = ""
    ended: Any = None
    status: Any = None
    agent_input: bool = False
    agent_response_status: Any = None
    agent_response_content: Any = None

    @classmethod
    def from_query(cls, query):
        return cls(query=query)

    def is_waiting_for_human_input(self):
        return bool(self.reply)

    def update_after_checkpoint_restore(self, query):
        self.reply = query

    def to_task_result(self):
        return AgentTaskResult(task_status=self.ended or WORKING, content=self.output or "Working")


class Graph(AgentGraph):
    def setup(self, config):
        self.config = config
        (self.set_up_caller if config.remote_agents else self.set_up_worker)(self.graph_builder)

    def set_up_worker(self, graph):
        self.model = ChatModelClient(chat_model_config=ChatModelClientConfig.from_env())

        def work(state: State):
            if state.query == "greet":
                return {"ended": DONE, "output": f"Hello, {interrupt('Who are you?').reply}"}
            return {"ended": DONE, "output": self.model.invoke(HumanMessage(state.query)).content}

        graph.add_node("work", work).add_edge(START, "work").add_edge("work", END)

    def set_up_caller(self, graph):
        def build_message(config, text):
            message = (AgentGraph._build_request if OLD else AgentGraph.build_message)(config, text)
            if text == "no context":
                return Message(message_id=message.message_id, role=message.role, parts=message.parts)
            return message

        keys = {"input": "query", "output": "output"} if OLD else {"input_key": "query"}
        self.remote = CallAgentNode(self.config, State, "remote", "Our Agent", build_message, **keys)

        def report(state: State):
            return {"ended": next((end for end in (ASKING, DONE) if state.status == end), FAILED)}

        async def over_mcp(state: State, config):
            tools = {tool.name: tool for tool in await self.config.list_tools(["ours"])}
            arguments = {"query": state.query.removeprefix("mcp:"), "context_id": config["configurable"]["thread_id"]}
            result = await tools["call_agent"].ainvoke(arguments)
            blocks = result if isinstance(result, list) else [result]
            return {"ended": DONE, "output": "\n".join(b if isinstance(b, str) else b["text"] for b in blocks)}

        graph.add_node("a2a", self.remote.as_runnable()).add_node("report", report).add_node("mcp", over_mcp)
        graph.add_conditional_edges(START, lambda state: "mcp" if state.query.startswith("mcp:") else "a2a")
        graph.add_edge("a2a", "report").add_edge("report", END).add_edge("mcp", END)


def on_loopback(init):
    """The kit listens on every interface, and has no setting for that."""
    return functools.wraps(init)(lambda *args, **options: init(*args, **{**options, "host": "127.0.0.1"}))


uvicorn.Config.__init__ = on_loopback(uvicorn.Config.__init__)
AgentApplication(Graph, State).run(**({"expose_mcp": True} if OLD else {}))
