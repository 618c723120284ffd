import type { StreamResponse } from "@a2a-js/sdk";
import type { Transport } from "@a2a-js/sdk/client";
import { mergeHeaders } from "@bradk/core/spi";
import type { Discovery } from "./card.js";
import { type Route, refusalOf, transportFor } from "./transport.js";

/** A request over one route. `post` sends a body of its own to that route's endpoint. */
type RoutedRequest<T> = (transport: Transport, post: (body: string) => Promise<Response>) => Promise<T>;

/** The requests of one call. */
export interface Channel {
  request<T>(send: RoutedRequest<T>): Promise<T>;
  stream(open: (transport: Transport) => AsyncGenerator<StreamResponse, void>): AsyncGenerator<StreamResponse, void>;
}

type Outcome<T> =
  { kind: "result"; result: T } | { kind: "no such path" | "no such version" | "refusal" | "failure"; error: unknown };

async function attempt<T>(route: Route, fetchImpl: typeof fetch, send: RoutedRequest<T>): Promise<Outcome<T>> {
  let status = 0;
  const versioned: typeof fetch = async (input, init) => {
    const headers = mergeHeaders(init?.headers, { "a2a-version": route.version });
    const response = await fetchImpl(input, { ...init, headers });
    status = response.status;
    return response;
  };
  const post = (body: string) =>
    versioned(route.endpoint, { method: "POST", headers: { "content-type": "application/json" }, body });
  try {
    return { kind: "result", result: await send(await transportFor(route, versioned), post) };
  } catch (error) {
    const refusal = refusalOf(error);
    // One version's transport cannot read the other's HTTP errors.
    if (refusal ? refusal.isOfVersion : status === 400) return { kind: "no such version", error };
    if ((status === 404 || status === 405) && !refusal?.isA2A) return { kind: "no such path", error };
    return { kind: refusal && status ? "refusal" : "failure", error };
  }
}

/**
 * Finds the path and version at which an agent answers, since its card may be wrong about either. A request goes to
 * another route only after a response which says that nothing took it, so none is carried out twice.
 */
export class Routes {
  /** Whether the agent has answered in A2A, if only with an error. */
  isFound = false;
  #current: Route;
  /** Once the agent has answered at one path, no other is tried. */
  #endpoints: readonly URL[];

  constructor({ endpoints, binding, version }: Discovery) {
    this.#current = { endpoint: endpoints[0], binding, version };
    this.#endpoints = endpoints;
  }

  /** The route that last worked, or else the likeliest. */
  get current(): Route {
    return this.#current;
  }

  /** Requests that go through `fetchImpl`. */
  channel(fetchImpl: typeof fetch): Channel {
    const request = <T>(send: RoutedRequest<T>) => this.#request(fetchImpl, send);
    return {
      request,
      async *stream(open) {
        const { first, rest } = await request(async (transport) => {
          const rest = open(transport);
          return { first: await rest.next(), rest };
        });
        if (first.done) return;
        yield first.value;
        yield* rest;
      },
    };
  }

  async #request<T>(fetchImpl: typeof fetch, send: RoutedRequest<T>): Promise<T> {
    const { binding, version: likely } = this.#current;
    const misses: unknown[] = [];
    for (const endpoint of this.#endpoints) {
      for (const version of [likely, likely === "1.0" ? "0.3" : "1.0"] as const) {
        const route = { endpoint, binding, version };
        const outcome = await attempt(route, fetchImpl, send);
        if (outcome.kind === "result" || outcome.kind === "refusal") this.#keep(route);
        if (outcome.kind === "result") return outcome.result;
        if (outcome.kind === "refusal" || outcome.kind === "failure") throw outcome.error;
        if (outcome.kind === "no such version") {
          if (version === likely) misses.length = 0;
          this.#keep({ ...this.#current, endpoint });
        }
        misses.push(outcome.error);
        // Only HTTP+JSON has paths of its own in each version.
        if (outcome.kind === "no such path" && binding === "JSONRPC") break;
      }
      if (this.isFound && this.#current.endpoint === endpoint) break;
    }
    throw misses[0];
  }

  #keep(route: Route): void {
    this.isFound = true;
    this.#current = route;
    this.#endpoints = [route.endpoint];
  }
}
