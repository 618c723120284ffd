import type { AgentStatus, PageCall, PageUpdate, ResponseLine } from "../../../src/playground-api.js";

export async function fetchStatus(): Promise<AgentStatus> {
  return (await fetch("api/agent")).json();
}

/** Makes a call through the playground's server, and yields what the agent says. */
export async function* callAgent(call: PageCall, signal?: AbortSignal): AsyncGenerator<PageUpdate> {
  const headers = { "content-type": "application/json" };
  const response = await fetch("api/call", { method: "POST", headers, body: JSON.stringify(call), signal });
  if (!response.ok || !response.body) throw new Error(await response.text());
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  try {
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      const lines = (rest + chunk.value).split("\n");
      rest = lines.pop() ?? "";
      for (const text of lines) {
        const line: ResponseLine = JSON.parse(text);
        if ("error" in line) throw new Error(line.error);
        yield line;
      }
    }
  } finally {
    // For a caller that stops early.
    reader.cancel().catch(() => {});
  }
}

/** What to tell the person about a call that threw. */
export const problemOf = (error: unknown) =>
  error instanceof Error && !(error instanceof TypeError) ? error.message : "The playground's server did not answer.";
