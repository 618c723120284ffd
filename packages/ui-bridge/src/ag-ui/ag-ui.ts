import type { Connection } from "../turn/connection.js";
import { followTurn } from "../turn/follow-turn.js";
import { openTurn } from "../turn/open-turn.js";
import { RunEncoder } from "./run-encoder.js";
import { readRunInput } from "./run-input.js";

/** Serves one AG-UI run: `body` is its `RunAgentInput`. A request that is refused throws before the first event. */
export async function* agUi(body: unknown, connection: Connection): AsyncGenerator<object, void, undefined> {
  const { request, run } = await readRunInput(body);
  const encoder = new RunEncoder(run);
  const turn = await openTurn(connection, request);
  for await (const event of followTurn(connection, turn, request.onDisconnect)) yield* encoder.of(event);
}
