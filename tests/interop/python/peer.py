"""What every peer's process has: its worker's routes, and `POST /call`, which makes its own client call `url`."""

import os

import uvicorn
from starlette.responses import JSONResponse

PORT = int(os.environ["PORT"])


def serve(app, call):
    """`call` says each of `texts` in one conversation, and returns what came back for each."""

    async def on_call(request):
        return JSONResponse(await call(**await request.json()))

    app.add_route("/call", on_call, methods=["POST"])
    uvicorn.run(app, host="127.0.0.1", port=PORT)
