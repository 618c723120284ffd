import { AsyncLocalStorageProviderSingleton } from "@langchain/core/singletons";
import { type Dispatcher, request } from "undici";

const bodies = new WeakMap<Response, AsyncIterable<Uint8Array>>();

/**
 * The `fetch` for the OpenAI client's JSON posts, at a fraction of the cost: it makes no web stream of a good
 * response, whose body comes from `bodyOf`. Like `fetch`, it goes through the global dispatcher, and so any proxy.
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

/** The body of a response from `plainFetch`. */
export function bodyOf(response: Response): AsyncIterable<Uint8Array> | Uint8Array[] {
  return bodies.get(response) ?? response.body ?? [];
}
