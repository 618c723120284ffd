import type { Team } from "@bradk/a2a-server/team";
import { prettyFactory } from "pino-pretty";
import { paint, printable } from "../terminal.js";
import type { OnLine } from "./member-process.js";

const COLOURS = ["cyan", "magenta", "yellow", "green", "blue"] as const;

const pretty = prettyFactory({ singleLine: true, colorize: false });

/** A line that a member printed, as a person would read it. Its log is JSON, since it goes to a pipe. */
export const readable = (line: string): string => printable(pretty(line).trimEnd());

/** Prints each member's lines after its name. */
export function teamLog({ members }: Team): OnLine {
  const names = members.map(({ name }) => name);
  const width = Math.max(...names.map(({ length }) => length));
  return (member, line, name) => {
    const stream = process[name];
    const label = paint(stream, COLOURS[names.indexOf(member) % COLOURS.length] ?? "dim", `${member.padEnd(width)} |`);
    stream.write(`${readable(line).replace(/^/gm, `${label} `)}\n`);
  };
}
