import { AsyncResource } from "node:async_hooks";
import type { Readable } from "node:stream";
import { AsyncLocalStorageProviderSingleton } from "@langchain/core/singletons";
import { type Dispatcher, request } from "undici";

const bodies = new WeakMap<Response, Readable>();

/**
 * The `fetch` for the OpenAI client's JSON posts, at a fraction of the cost: it makes no web stream of a good
 * response, whose body is for `readBody`. Like `fetch`, it goes through the global dispatcher, and so any proxy.
 */
export async function plainFetch(url: string | URL | Request, init: RequestInit = {}): Promise<Response> {
  const { body, signal } = init;
  if (typeof url !== "string" || typeof body !== "string" || !(init.headers instanceof Headers))
    return fetch(url, init);
  const sent = { ...Object.fromEntries(init.headers), "accept-encoding": "identity" };
  // A connection keeps the async context that it was opened in, which would keep a whole run alive after its end.
  const answer: Dispatcher.ResponseData = await AsyncLocalStorageProviderSingleton.getInstance().run(undefined, () =>
    request(url, { method: "POST", headers: sent, body, signal }),
  );
  const status = answer.statusCode;
  if (status >= 400) {
    const headers = Object.entries(answer.headers).map(([name, value]): [string, string] => [name, String(value)]);
    return new Response(await answer.body.text(), { status: Math.min(status, 599), headers });
  }
  if (status >= 300) {
    // fetch knows which redirects to follow, and when the key must stay behind.
    await answer.body.dump();
    return fetch(url, init);
  }
  const response = new Response(null, { status });
  // Until its reader comes, an error in the body would be uncaught. The reader still gets it.
  bodies.set(
    response,
    answer.body.on("error", () => {}),
  );
  return response;
}

/**
 * Hands each piece of the body of a response from `plainFetch` to `take`, in the caller's async context. If `take`
 * throws, the connection is closed. It listens rather than iterates, which spares each token a promise and two ticks.
 */
export async function readBody(response: Response, take: (bytes: Uint8Array) => void): Promise<void> {
  const body = bodies.get(response);
  if (!body) {
    for await (const bytes of response.body ?? []) take(bytes);
    return;
  }
  if (body.errored) throw body.errored;
  const context = new AsyncResource("bradk.model-reply");
  return new Promise((resolve, reject) => {
    const onData = (bytes: Uint8Array) => {
      try {
        context.runInAsyncScope(take, undefined, bytes);
      } catch (error) {
        reject(error);
        body.off("data", onData).destroy();
      }
    };
    body.on("end", resolve).on("error", reject).on("data", onData);
  });
}
