import { oneLine, paint, printable } from "../terminal.js";
import { type CaseRun, verdictOf } from "./run-case.js";

const STYLES = { pass: "green", fail: "red", error: "yellow" } as const;
const titleOf = ({ name, attempt, repeat }: CaseRun) => (repeat > 1 ? `${name} #${attempt}` : name);
const mean = (values: number[]) => values.reduce((sum, value) => sum + value, 0) / values.length;

/** The line that reports a run as it ends. */
export function progressLine(run: CaseRun, done: number, total: number): string {
  const verdict = verdictOf(run);
  return `[${done}/${total}] ${paint(process.stderr, STYLES[verdict], verdict)} ${oneLine(titleOf(run))}`;
}

/** A row for each case, then each problem, then the totals. */
export function tableOf(runs: CaseRun[]): string {
  const rows = [...new Set(runs.map(({ name }) => name))].map((name) => {
    const own = runs.filter((run) => run.name === name);
    const tokens = own.flatMap((run) => run.tokens ?? []);
    return [
      verdictOf({ problems: own.flatMap(({ problems }) => problems) }),
      `${own.filter((run) => verdictOf(run) === "pass").length}/${own.length}`,
      tokens.length > 0 ? mean(tokens).toFixed(0) : "-",
      mean(own.map(({ seconds }) => seconds)).toFixed(2),
      oneLine(name),
    ];
  });
  // The name comes last, so that its width on screen does not matter.
  const lines = [["Result", "Passed", "Tokens", "Seconds", "Case"], ...rows].map(([result = "", ...cells]) =>
    [result.padEnd(6), ...cells.slice(0, -1).map((cell) => cell.padStart(8)), ` ${cells.at(-1)}`].join(" "),
  );
  const details = runs.flatMap((run) =>
    run.problems.length > 0
      ? ["", oneLine(titleOf(run)), ...run.problems.map(({ kind, message }) => `  ${kind}: ${oneLine(message, 1200)}`)]
      : [],
  );
  const { pass, fail, error } = tally(runs);
  return [...lines, ...details, "", `${pass} passed, ${fail} failed, ${error} could not be checked.`].join("\n");
}

function tally(runs: CaseRun[]) {
  const counts = { pass: 0, fail: 0, error: 0 };
  for (const run of runs) counts[verdictOf(run)]++;
  return counts;
}

/** Text for an element or an attribute. XML has no way to hold a control character or half a surrogate pair. */
function xml(text: string): string {
  return printable(text)
    .replace(/[\p{Cs}\ufffe\uffff]/gu, "\ufffd")
    .replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** JUnit XML, with a test case for each run. */
export function junitOf(suite: string, runs: CaseRun[]): string {
  const { fail, error } = tally(runs);
  const time = runs.reduce((sum, { seconds }) => sum + seconds, 0).toFixed(3);
  const totals = `name="${xml(suite)}" tests="${runs.length}" failures="${fail}" errors="${error}" time="${time}"`;
  const cases = runs.map((run) => {
    const open = `    <testcase classname="${xml(suite)}" name="${xml(titleOf(run))}" time="${run.seconds.toFixed(3)}"`;
    const messages = run.problems.map(({ message }) => xml(message));
    if (messages.length === 0) return `${open}/>`;
    const tag = verdictOf(run) === "fail" ? "failure" : "error";
    return `${open}>\n      <${tag} message="${messages[0]}">${messages.join("\n")}</${tag}>\n    </testcase>`;
  });
  const body = [`<testsuites ${totals}>`, `  <testsuite ${totals}>`, ...cases, "  </testsuite>", "</testsuites>"];
  return `<?xml version="1.0" encoding="UTF-8"?>\n${body.join("\n")}\n`;
}
