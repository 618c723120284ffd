"""Talks to the agent at argv[1] with the official client, over the binding argv[2], and prints what it saw as JSON."""

import asyncio
import json
import sys

import httpx
from a2a.client import ClientConfig, create_client
from a2a.helpers import new_text_message
from a2a.types import CancelTaskRequest, GetTaskRequest, ListTasksRequest, Role, SendMessageRequest
from a2a.utils.errors import TaskNotFoundError
from google.protobuf.json_format import MessageToDict


async def main(url, binding):
    # With httpx's own User-Agent it would be taken for the Python kit, and get no chunks.
    http = httpx.AsyncClient(headers={"User-Agent": "interop"})
    config = ClientConfig(httpx_client=http, supported_protocol_bindings=[binding])
    client = await create_client(url, client_config=config)

    async def send(text, **ids):
        request = SendMessageRequest(message=new_text_message(text, role=Role.ROLE_USER, **ids))
        return [MessageToDict(event) async for event in client.send_message(request)]

    seen = {"answer": await send("Tell me"), "question": await send("greet")}
    task = seen["question"][0]["task"]
    await send("Ada", task_id=task["id"], context_id=task["contextId"])
    seen["answered"] = MessageToDict(await client.get_task(GetTaskRequest(id=task["id"])))
    seen["listed"] = MessageToDict(await client.list_tasks(ListTasksRequest(context_id=task["contextId"])))
    waiting = (await send("greet"))[0]["task"]
    seen["canceled"] = MessageToDict(await client.cancel_task(CancelTaskRequest(id=waiting["id"])))
    try:
        await client.get_task(GetTaskRequest(id="nope"))
    except TaskNotFoundError as error:
        seen["missing"] = str(error)
    print(json.dumps(seen))


asyncio.run(main(*sys.argv[1:]))
