import { mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { importOptional, readTextFile } from "@bradk/core/runtime";
import { messageOf } from "@bradk/core/spi";
import { stringify } from "yaml";
import { invalidInput } from "../invalid-input.js";
import type { Routes } from "../routes.js";
import { oneLine } from "../terminal.js";
import type { CommonOptions, Shown } from "./actions.js";
import { caseOf, hasCallers, withCase } from "./as-case.js";
import { cassetteOf } from "./as-cassette.js";
import { type Entry, taskDetail, timeline } from "./wire.js";

/** Options of `bradk tasks save`. */
export interface SaveOptions extends CommonOptions {
  cassette?: string;
  case?: string;
  secret?: string[];
}

/** Writes a task as a cassette, or adds it to a file of cases. */
export async function saveTask(routes: Routes, id: string, options: SaveOptions): Promise<Shown> {
  const { cassette, headers, secret: secrets } = options;
  const file = cassette ?? options.case;
  if (!file || (cassette && options.case)) throw invalidInput("save needs one of --cassette FILE and --case FILE.");
  const { withoutSecrets } = await importOptional("@bradk/testing", () => import("@bradk/testing"));
  const { task, entries } = withoutSecrets(await readWhole(routes, id), { headers, secrets });
  const notes: string[] = [];
  if (cassette) {
    const { content, leftOut } = cassetteOf(task, entries);
    await write(file, stringify(content, { aliasDuplicateObjects: false, lineWidth: 0 }), "wx");
    notes.push(...leftOut.map((agent) => `${agent} keeps no content, so of its work only its answers are saved.`));
  } else {
    const source = (await readTextFile(file, "invalid_input")) ?? "";
    const made = caseOf(task, entries, hasCallers(file, source));
    await write(file, withCase(file, source, made), "w");
    const why = made.stop?.output === undefined ? "" : " To go past it, list callers in the file and save again.";
    if (made.stop?.role) notes.push(`The case ends at the question for the role ${made.stop.role}.${why}`);
  }
  const lines = [`Saved in ${file}. Read it before you commit it: it holds what users wrote.`, ...notes];
  return { json: { task_id: id, file, notes }, text: lines.map((line) => oneLine(line, Infinity)).join("\n") };
}

/** A task and its timeline, with the content of every call. */
async function readWhole(routes: Routes, id: string) {
  const task = await routes.get(taskDetail, { path: ["tasks", id] });
  if (["submitted", "working"].includes(task.state)) {
    throw invalidInput("The task is still at work. Save it once it has ended, or waits for an answer.");
  }
  if (task.retry_of) {
    throw invalidInput(`A retry's timeline starts halfway. Save the task that it goes on from: ${task.retry_of}`);
  }
  if (!task.query) throw invalidInput("The task's first message has no text, so a test could not send it.");
  const path = ["tasks", id, "timeline"];
  const { entries: listed, truncated } = await routes.get(timeline, { path });
  if (truncated)
    throw invalidInput("The task's timeline is too long to be read from its start, so it cannot be saved.");
  const entries: Entry[] = [];
  for (const entry of listed) {
    const isCut = entry.content_omitted && entry.kind !== "node";
    entries.push((isCut && (await routes.get(timeline, { path, query: { entry: entry.id } })).entries[0]) || entry);
  }
  const own = entries.filter(({ task_id }) => task_id === id);
  const isBare = ({ input, content_omitted }: Entry) => input === undefined && !content_omitted;
  if (own.every(isBare) || own.some((entry) => entry.kind === "model" && isBare(entry))) {
    const fix = "Set history: { content: true } in the agent's config.yaml, and run the task again.";
    throw invalidInput(`The task's prompts and results were not kept. ${fix}`);
  }
  return { task, entries };
}

async function write(file: string, text: string, flag: "w" | "wx"): Promise<void> {
  try {
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, text, { flag });
  } catch (cause) {
    throw invalidInput(`${file} cannot be written (${messageOf(cause)}). Give another path.`);
  }
}
