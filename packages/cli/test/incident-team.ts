import { cpSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { folder } from "./rig.js";

/** A copy of a team of three in a row: triage, which is typed, calls diagnosis, which calls remedy. `files` win. */
export function incidentTeam(files = {}) {
  const directory = folder(files);
  cpSync(join(import.meta.dirname, "fixtures/incident-team"), directory, { recursive: true, force: false });
  symlinkSync(join(import.meta.dirname, "../node_modules"), join(directory, "node_modules"));
  return directory;
}

/** The model of diagnosis hands the message on. Remedy's calls the tool that it names, once for each service. */
export function incidentModel({ messages, tools }) {
  const { role, text } = messages.at(-1);
  if (role === "tool") return text;
  const [name, ...services] = text.split(" ");
  if (name === "look") return "All is well.";
  if (tools.length === 1) return { toolCalls: [{ name: tools[0].name, args: { query: text } }] };
  return { toolCalls: services.map((service) => ({ name, args: { service: service === "7" ? 7 : service } })) };
}
