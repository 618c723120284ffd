/** The body of the Python tutorial's curl, byte for byte: `type` for `kind`, no version, and "1" as the message id. */
const TUTORIAL_BODY = `{
    "jsonrpc": "2.0",
    "id": 1,
    "method": "message/stream",
    "params": {
      "configuration": {
        "acceptedOutputModes": [
          "text"
        ]
      },
      "message": {
        "contextId": "8f01f3d172cd4396a0e535ae8aec6681",
        "messageId": "1",
        "role": "user",
        "parts": [
          {
            "type": "text",
            "text": "Generate a few numbers greater than 40"
          }
        ]
      }
    }
  }`;

/** Posts a body as curl does, and returns the results that were streamed back. */
export async function curl(url, body = TUTORIAL_BODY) {
  const response = await fetch(url, { method: "POST", headers: { "Content-Type": "application/json" }, body });
  return [...(await response.text()).matchAll(/^data: (.*)$/gm)].map(([, json]) => JSON.parse(json).result);
}
