import { BradkError, type Connector } from "@bradk/core";
import type { TlsFiles } from "@bradk/core/spi";
import type { A2AConnection } from "./connection.js";

/** Options of `connectA2A`. */
export interface ConnectA2AOptions {
  /** Sent with every request. */
  headers?: Record<string, string>;
  /** The PEM files of a private CA, and of a client certificate. */
  tls?: TlsFiles;
  /** How long the agent may go without any sign of life. The default is 60 s. */
  timeoutMs?: number;
  /** Gives up reading the card. It says nothing about the connection once that is made. */
  signal?: AbortSignal;
}

/**
 * Reads the card of the agent at `url`, in one attempt, and returns a connection to it.
 *
 * @example
 * const agent = await connectA2A("http://localhost:9900");
 * for await (const update of agent.send({ parts: [{ kind: "text", text: "Hello" }] })) console.log(update.text);
 */
export async function connectA2A(url: string, options: ConnectA2AOptions = {}): Promise<A2AConnection> {
  const { headers = {}, tls, timeoutMs = 60_000, signal } = options;
  if (!URL.canParse(url) || !/^https?:$/.test(new URL(url).protocol)) {
    throw new BradkError("invalid_input", "An agent's address is an http or https URL, such as http://localhost:9900.");
  }
  if (!(timeoutMs > 0)) throw new BradkError("invalid_input", "timeoutMs must be a number above 0.");
  // An agent that calls no other does not pay for loading the SDK.
  const { A2AClient } = await import("./client.js");
  return A2AClient.open(new URL(url), { headers, tls, timeoutMs }, signal);
}

/**
 * Lets `AgentConfig` reach the remote agents that speak A2A.
 *
 * @example const config = await AgentConfig.load({ connectors: [a2aConnector] });
 */
export const a2aConnector: Required<Pick<Connector, "a2aAgent">> = {
  async a2aAgent({ url, headers, tls, timeout, forwardCredential }, { signal }) {
    const connect = (signal: AbortSignal) => connectA2A(url, { headers, tls, timeoutMs: timeout * 1000, signal });
    const connection = await connect(signal);
    connection.ping = async (signal) => {
      // Without a caller's credential a probe would count as a failed sign-in, and one that warns has proved nothing.
      if (forwardCredential || (await connection.probe({ signal }))) await connect(signal);
    };
    return connection;
  },
};
