"""Google ADK for Python: an LlmAgent behind to_a2a(), and RemoteA2aAgent."""

from google.adk.a2a.utils.agent_to_a2a import to_a2a
from google.adk.agents import LlmAgent
from google.adk.agents.remote_a2a_agent import RemoteA2aAgent
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import InMemoryRunner
from google.adk.tools import FunctionTool, request_input
from google.genai.types import Content, FunctionResponse, Part
from peer import PORT, serve


def draw():
    """Draws a number."""
    return {"result": 7}


def restart():
    """Restarts the cell."""
    return {"result": "restarted"}


def reply_to(parts):
    for picture in (part.inline_data for part in parts if part.inline_data):
        return [Part(text="Here it is."), Part.from_bytes(data=picture.data[::-1], mime_type=picture.mime_type)]
    text, response = parts[0].text, parts[0].function_response
    if text == "greet":
        return [Part.from_function_call(name=request_input.name, args={"message": "Who are you?"})]
    if not response:
        return [Part.from_function_call(name="restart" if text == "restart" else "draw", args={})]
    result = response.response.get("result", "refused")
    if response.name == request_input.name:
        return [Part(text=f"Hello, {result}")]
    return [Part(text="The tool has answered.", thought=True), Part(text=f"It is {result}.")]


class ScriptedLlm(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        yield LlmResponse(content=Content(role="model", parts=reply_to(llm_request.contents[-1].parts)))


async def call(url, texts):
    runner = InMemoryRunner(agent=RemoteA2aAgent(name="ours", agent_card=f"{url}/.well-known/agent-card.json"))
    session = await runner.session_service.create_session(app_name=runner.app_name, user_id="u")
    replies, asked = [], None
    for text in texts:
        answer = asked and FunctionResponse(id=asked.id, name=asked.name, response={"result": text})
        message = Content(role="user", parts=[Part(function_response=answer) if asked else Part(text=text)])
        said = []
        async for event in runner.run_async(user_id="u", session_id=session.id, new_message=message):
            for part in event.content.parts if event.content and not event.partial else []:
                asked = part.function_call
                if not part.thought:
                    said.append(asked.args["input_required"] if asked else part.text)
        replies.append(said)
    return replies


tools = [draw, request_input, FunctionTool(restart, require_confirmation=True)]
agent = LlmAgent(name="theirs", model=ScriptedLlm(model="scripted"), tools=tools)
serve(to_a2a(agent, host="127.0.0.1", port=PORT), call)
