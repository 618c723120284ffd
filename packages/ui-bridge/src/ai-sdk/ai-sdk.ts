import type { Connection } from "../turn/connection.js";
import { followTurn } from "../turn/follow-turn.js";
import { openLatest, openTurn } from "../turn/open-turn.js";
import { id, parse } from "../turn/request.js";
import { readChatRequest } from "./chat-request.js";
import { ChunkEncoder } from "./chunk-encoder.js";

/** Serves what the AI SDK's `DefaultChatTransport` posts. A request that is refused throws before the first chunk. */
export async function* aiSdk(body: unknown, connection: Connection): AsyncGenerator<object, void, undefined> {
  const { request, history } = await readChatRequest(body);
  const encoder = new ChunkEncoder(history);
  const turn = await openTurn(connection, request);
  for await (const event of followTurn(connection, turn, request.onDisconnect)) yield* encoder.of(event);
}

/** Serves `resumeStream()`: the chat's latest turn, from its start. It yields nothing for a chat that has none. */
export async function* aiSdkResumed(chatId: string, connection: Connection): AsyncGenerator<object, void, undefined> {
  const encoder = new ChunkEncoder();
  const turn = await openLatest(connection, parse(id, chatId, "id"));
  if (turn) for await (const event of followTurn(connection, turn)) yield* encoder.of(event);
}
