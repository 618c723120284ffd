import { stripVTControlCharacters } from "node:util";
import type { Team } from "@bradk/a2a-server/team";
import { prettyFactory } from "pino-pretty";
import { paint, printable } from "../terminal.js";
import type { OnLine } from "./member-process.js";

const COLOURS = ["cyan", "magenta", "yellow", "green", "blue"] as const;

const pretty = prettyFactory({ singleLine: true, colorize: false });

/** What a member printed, as a person would read it. Its log is JSON, since it goes to a pipe. */
export function readable(output: string): string {
  const lines = stripVTControlCharacters(output).trimEnd().split("\n");
  return printable(lines.map((line) => pretty(line).trimEnd()).join("\n"));
}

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
