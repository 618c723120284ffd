interface GoogleResponse {
  candidates?: { content?: object; finishReason?: string }[];
  promptFeedback?: { blockReason?: string };
}

type Method<Result> = (request: unknown, options?: { signal?: AbortSignal }) => Promise<Result>;

interface GoogleClient {
  generateContent: Method<{ response: GoogleResponse }>;
  generateContentStream: Method<{ response: Promise<unknown>; stream: AsyncIterable<GoogleResponse> }>;
}

/**
 * LangChain gives Google's SDK no signal for an unstreamed call. For a streamed one it drops a promise that rejects
 * when the stream breaks, which would end the process.
 */
export function mendGoogleClient(client: GoogleClient, signal?: AbortSignal): void {
  const whole = client.generateContent.bind(client);
  const streamed = client.generateContentStream.bind(client);
  client.generateContent = async (request) => ({ response: withContent((await whole(request, { signal })).response) });
  client.generateContentStream = async (request) => {
    const { response, stream } = await streamed(request, { signal });
    response.catch(() => {});
    return { response, stream: eachWithContent(stream) };
  };
}

async function* eachWithContent(stream: AsyncIterable<GoogleResponse>): AsyncGenerator<GoogleResponse> {
  for await (const response of stream) yield withContent(response);
}

/** LangChain drops a response that has no content, and with it the usage and the reason why it has none. */
function withContent(response: GoogleResponse): GoogleResponse {
  const [candidate] = response.candidates ?? [];
  const finishReason = response.promptFeedback?.blockReason ? "SAFETY" : candidate?.finishReason;
  if (candidate?.content || !finishReason) return response;
  return { ...response, candidates: [{ ...candidate, finishReason, content: { role: "model", parts: [] } }] };
}
