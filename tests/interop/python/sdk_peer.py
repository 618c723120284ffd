"""The official A2A SDK for Python: its request handler, and its client."""

from a2a.client import create_client
from a2a.helpers import get_stream_response_text, new_data_part, new_task_from_user_message, new_text_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCard, Part, Role, SendMessageRequest, TaskState
from peer import PORT, serve
from starlette.applications import Starlette
from starlette.routing import Mount


class Executor(AgentExecutor):
    async def execute(self, context, event_queue):
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        text = context.get_user_input()
        picture = next((part for part in context.message.parts if part.raw), None)
        if context.current_task:
            await task.update_status(TaskState.TASK_STATE_WORKING, task.new_agent_message([Part(text=f"Hello, {text}")]))
            return await task.complete()
        await event_queue.enqueue_event(new_task_from_user_message(context.message))
        if text == "greet":
            await task.requires_input(task.new_agent_message([new_data_part({"question": "Who are you?"})]))
        elif picture:
            await task.add_artifact([Part(raw=picture.raw[::-1], media_type=picture.media_type, filename="plot.png")])
            await task.complete(task.new_agent_message([Part(text="Here it is.")]))
        else:
            await task.add_artifact([Part(text="It is ")], artifact_id="answer")
            await task.add_artifact([Part(text="7.")], artifact_id="answer", append=True)
            await task.complete()

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


def routes(version):
    """Serves A2A 1.0, under a card that says `version`."""
    interface = {"url": f"http://127.0.0.1:{PORT}/a2a", "protocol_binding": "JSONRPC", "protocol_version": version}
    card = AgentCard(name="theirs", capabilities={"streaming": True}, supported_interfaces=[interface])
    handler = DefaultRequestHandler(agent_executor=Executor(), task_store=InMemoryTaskStore(), agent_card=card)
    return [*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/a2a")]


async def call(url, texts):
    """Keeps only the last text of each stream."""
    client = await create_client(url)
    replies, ids = [], {}
    for text in texts:
        request = SendMessageRequest(message=new_text_message(text, role=Role.ROLE_USER, **ids))
        events = [event async for event in client.send_message(request)]
        ids = {"task_id": events[0].task.id, "context_id": events[0].task.context_id}
        replies.append([said for said in map(get_stream_response_text, events) if said][-1:])
    return replies


serve(Starlette(routes=[*routes("1.0"), Mount("/agents/old-card", routes=routes("0.3"))]), call)
