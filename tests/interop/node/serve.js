// What every peer's process has: its worker's routes, and `POST /call`, which makes its own client call `url`.
import express from "express";

export const PORT = Number(process.env.PORT);
export const ORIGIN = `http://127.0.0.1:${PORT}`;

/** A file that only a worker which has had all of `base64` can make. */
export const reversed = (base64) => Buffer.from(base64, "base64").reverse().toString("base64");

/** `call` says each of `texts` in one conversation, and returns what came back for each. */
export async function serve(addWorker, call) {
  const app = express().use(express.json({ limit: "10mb" }));
  app.post("/call", async (request, response) => response.json(await call(request.body)));
  await addWorker(app);
  app.listen(PORT, "127.0.0.1", () => console.log(`running on ${ORIGIN}`));
}
