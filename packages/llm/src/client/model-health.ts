import { BradkError } from "@bradk/core";
import { ambientHealth, type HealthCheck, isProviderFault } from "@bradk/core/calls";
import { digest, httpRequest } from "@bradk/core/spi";
import type { ModelCaller } from "../call/call-model.js";
import { ProviderError } from "../call/failure.js";
import type { ChatModelClientConfig } from "../config/chat-model-client-config.js";
import { baseUrlOf, credentialsOf } from "../providers/endpoints.js";

/** One of a client's models. A LangChain model has no config. */
interface ClientModel {
  name: string;
  call: ModelCaller;
  config?: ChatModelClientConfig;
}

const LIST_PATHS: Record<string, string> = { anthropic: "/v1/models", google: "/v1beta/models", ollama: "/api/tags" };

/** A client's models, each of which tells the agent that calls it how the call went, retries included. */
export function withHealth(models: ClientModel[]): ClientModel[] {
  const places = models.map(({ name, config }) => (config ? digest(name, config.provider, baseUrlOf(config)) : name));
  // A fallback may differ from the first model only in its key.
  const listed = models.map(({ name }, index) => {
    const twins = places.slice(0, index).filter((place) => place === places[index]);
    return { name, id: places[index] + "+".repeat(twins.length) };
  });
  // At each call too, since a client that was made elsewhere learns only then whose it is.
  const list = () => {
    const board = ambientHealth();
    return listed.map((model) => board.model(model));
  };
  list();
  return models.map(({ name, call, config }, index) => ({
    name,
    async call(request, context) {
      const health = list()[index];
      try {
        const reply = await call(request, context);
        health?.report("up");
        return reply;
      } catch (error) {
        if (!context.signal.aborted && BradkError.is(error) && isDown(error)) {
          const isUnreachable = error.code === "model_error" && !(error.cause instanceof ProviderError);
          health?.report("down", config && recoveryCheck(config, isUnreachable));
        }
        throw error;
      }
    },
  }));
}

function isDown({ code, cause }: BradkError): boolean {
  if (code === "model_output") return cause instanceof SyntaxError;
  return code === "model_timeout" || (code === "model_error" && isProviderFault(cause));
}

/**
 * Asks for the list of models, which costs no tokens, until that works. A server may list its models and still serve
 * none, so this shows a recovery only where the list had failed too.
 */
function recoveryCheck(config: ChatModelClientConfig, isUnreachable: boolean): HealthCheck {
  let list: "fails" | "works" | undefined = isUnreachable ? "fails" : undefined;
  return async (signal) => {
    if (list === "works") return undefined;
    const before = list;
    list = "fails";
    const url = new URL(baseUrlOf(config) + (LIST_PATHS[config.provider] ?? "/models"));
    const request = { method: "GET", headers: credentialsOf(config), tls: config.tls, signal } as const;
    const { statusCode, body } = await httpRequest(url, request);
    await body.dump();
    // Any other refusal is of the list alone, which some servers lack and some keys may not read.
    if (statusCode === 401 || statusCode === 429 || statusCode >= 500) return "down";
    list = "works";
    return before && "up";
  };
}
