import { BradkError } from "@bradk/core";
import type { Position } from "@bradk/core/spi";
import { z } from "zod";

const pageToken = z.tuple([z.int().min(0), z.uuid()]);

/** Stands for the page of tasks that follows this one. */
export function pageTokenOf({ updatedAt, id }: Position): string {
  return Buffer.from(JSON.stringify([updatedAt, id])).toString("base64url");
}

/** What `pageTokenOf` was given. `name` is the parameter's, for the error. */
export function readPageToken(token: string, name: string): Position {
  try {
    const [updatedAt, id] = pageToken.parse(JSON.parse(Buffer.from(token, "base64url").toString()));
    return { updatedAt, id };
  } catch {
    throw new BradkError("invalid_input", `${name} is not one that this agent gave out.`);
  }
}
