import { AgentState, type StateOf } from "@bradk/core";
import type { BaseMessage } from "@langchain/core/messages";
import { z } from "zod";
import { requestedLanguage } from "./language.js";

/** What the agent knows while it works on one query. */
export const RngState = AgentState.define(
  z.object({
    query: z.string(),
    language: z.string().optional(),
    response: z.string().default(""),
    history: z.array(z.custom<BaseMessage>()).default([]),
  }),
  {
    fromQuery: (query) => ({ query, language: requestedLanguage(query) }),
    toTaskResult: ({ response }) =>
      response
        ? { taskStatus: "completed", content: response }
        : { taskStatus: "working", content: "Drawing numbers…" },
  },
);

export type RngState = StateOf<typeof RngState>;
