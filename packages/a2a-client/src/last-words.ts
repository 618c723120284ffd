// Kits differ in where they put an answer or a question: in artifacts, in the last status, or in both.
import type { Part } from "@bradk/core";
import { type RemoteUpdate, textOf } from "@bradk/core/spi";
import { adkQuestion, isAdkNote } from "./adk.js";
import type { Answer } from "./answer.js";

/** What a task says when it ends or asks. */
export type LastWords = Pick<RemoteUpdate, "question"> & { text: string; parts: Part[] };

/** A status text that says no more than the state does. */
const SIGN_OFF = /^(task )?(done|complete|completed|finished)( successfully)?[.!]?$/i;

const lines = (...texts: string[]) => texts.filter(Boolean).join("\n");

/** The text of a message, and its data and files. */
export function wordsIn(said: readonly Part[]): LastWords {
  const shown = said.filter((part) => !isAdkNote(part));
  return { text: textOf(shown), parts: shown.filter(({ kind }) => kind !== "text") };
}

/** A completed task's artifacts, and then whatever its status adds to them. */
export function answerIn({ artifacts, text }: Answer, said: readonly Part[]): LastWords {
  const status = wordsIn(said);
  const parts = artifacts.flatMap((artifact) => artifact.parts);
  if (!text && parts.length === 0) return status;
  const remark = status.text.trim();
  const isKnown = SIGN_OFF.test(remark) || [{ text }, ...artifacts].some((known) => known.text.trim() === remark);
  const held = new Set(status.parts.length > 0 ? parts.map((part) => JSON.stringify(part)) : []);
  return {
    text: isKnown || !remark ? text : lines(text, status.text),
    parts: [...parts, ...status.parts.filter((part) => !held.has(JSON.stringify(part)))],
  };
}

/** Another kit's question. Its data is in the text too, since that is what a person or a model is shown. */
export function questionIn(said: readonly Part[]): LastWords {
  const { text, parts } = wordsIn(said);
  const data = parts.flatMap((part) => (part.kind === "data" ? [JSON.stringify(part.data)] : []));
  const question = adkQuestion(said);
  return { text: lines(text, ...data, question?.text ?? ""), parts, question };
}
