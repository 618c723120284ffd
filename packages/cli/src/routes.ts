import { BradkError } from "@bradk/core";
import { guardedBody, jsonIn, mergeHeaders, Outage, quoteLargeIntegers, sendRequest } from "@bradk/core/spi";
import { z } from "zod";
import { httpUrl, invalidInput } from "./invalid-input.js";

const TIMEOUT_MS = 60_000;
const PAGE_SIZE = 50;
const refusal = z.object({ error: z.object({ code: z.string(), message: z.string() }) });

/** One request. `path` is the segments after /bradk. */
interface RouteRequest {
  path: string[];
  query?: Record<string, string | undefined>;
  body?: unknown;
  headers?: Record<string, string>;
}

/** Calls an agent's routes under /bradk. It follows no redirect, so credentials go only where they were meant to. */
export class Routes {
  readonly #base: URL;

  constructor(
    readonly url: string,
    readonly headers: Record<string, string>,
  ) {
    const base = httpUrl(url);
    if (!base) {
      throw invalidInput("An agent's address is an http or https URL with no password, such as http://localhost:9900.");
    }
    base.pathname = base.pathname.replace(/(\/\.well-known\/[^/]+\.json)?\/*$/, "/bradk/");
    this.#base = base;
  }

  get<Reply>(schema: z.ZodType<Reply>, request: RouteRequest): Promise<Reply> {
    return this.#send("GET", schema, request);
  }

  post<Reply>(schema: z.ZodType<Reply>, request: RouteRequest): Promise<Reply> {
    return this.#send("POST", schema, request);
  }

  /** Reads page after page, up to `limit` items. */
  async list<Item>(item: z.ZodType<Item>, { path, query }: RouteRequest, limit = Infinity): Promise<Item[]> {
    const schema = z.object({ items: z.array(item), next: z.string().nullish() });
    const items: Item[] = [];
    let next: string | undefined;
    do {
      const size = String(Math.min(PAGE_SIZE, limit - items.length));
      const page = await this.get(schema, { path, query: { ...query, limit: size, next } });
      items.push(...page.items);
      next = page.next ?? undefined;
    } while (next && items.length < limit);
    return items;
  }

  async #send<Reply>(method: string, schema: z.ZodType<Reply>, request: RouteRequest): Promise<Reply> {
    const { origin } = this.#base;
    const { status, json } = await this.#exchange(method, request);
    const reply = status === 200 ? schema.safeParse(json) : undefined;
    if (reply?.success) return reply.data;
    const error = refusal.safeParse(json).data?.error;
    if (status === 401) {
      throw new BradkError("unauthorized", `The agent at ${origin} wants a credential. Check BRADK_TOKEN or --header.`);
    }
    if (error) throw new BradkError(error.code, error.message);
    const fix = "Check the address, and that it is a bradk agent with the routes under /bradk.";
    throw new BradkError("remote_error", `${origin} answered HTTP ${status}, and not as expected. ${fix}`);
  }

  async #exchange(method: string, { path, query = {}, body, headers }: RouteRequest) {
    const url = new URL(path.map(segment).join("/"), this.#base);
    for (const [name, value] of Object.entries(query)) if (value !== undefined) url.searchParams.set(name, value);
    const type = body === undefined ? undefined : { "content-type": "application/json" };
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    const tooLarge = () => new BradkError("remote_error", `The reply of ${url.origin} is too large to read.`);
    try {
      const init = { method, headers: mergeHeaders(this.headers, headers, type), body: JSON.stringify(body), signal };
      const response = await sendRequest(url, init);
      const text = await new Response(guardedBody(response, { rewrite: quoteLargeIntegers, tooLarge })).text();
      return { status: response.statusCode, json: jsonIn(text) };
    } catch (cause) {
      if (!(cause instanceof Outage)) throw cause;
      const doubt = method === "POST" && cause.mayHaveArrived ? " It may have acted on the request." : "";
      const message = `The agent at ${url.origin} did not answer (${cause.message}).${doubt}`;
      throw new BradkError("dependency_unreachable", message, { cause });
    }
  }
}

/** A URL has no way to hold "." or ".." as a name: either would lead to another route. */
function segment(name: string): string {
  if (/^\.{0,2}$/.test(name)) throw invalidInput(`"${name}" cannot be a task's id or an event's name.`);
  return encodeURIComponent(name);
}
