import { oneLine, paint, printable } from "../terminal.js";
import { type CaseRun, costText, figure, groupedBy, MODEL_LABELLED, summaryOf, tally, verdictOf } from "./summary.js";

const STYLES = { pass: "green", fail: "red", error: "yellow" } as const;
const caseOf = ({ name, model }: CaseRun) => (model === undefined ? name : `${name} [${model}]`);

/** A run's name, which no other run has. */
export const titleOf = (run: CaseRun): string => (run.repeat > 1 ? `${caseOf(run)} #${run.attempt}` : caseOf(run));

/** The line that reports a run as it ends. */
export function progressLine(run: CaseRun, done: number, total: number): string {
  const verdict = verdictOf(run);
  return `[${done}/${total}] ${paint(process.stderr, STYLES[verdict], verdict)} ${oneLine(titleOf(run))}`;
}

/** The name comes last, so that its width on screen does not matter. */
function aligned(rows: string[][], firstWidth: number): string[] {
  const padded = (cell: string, at: number) =>
    cell.padStart(Math.max(8, ...rows.map((row) => row[at + 1]?.length ?? 0)));
  return rows.map(([first = "", ...cells]) =>
    [first.padEnd(firstWidth), ...cells.slice(0, -1).map(padded), ` ${cells.at(-1)}`].join(" "),
  );
}

/** A row for each model, if any is named, and the judge's mean scores, if there are any. */
function comparisonOf(runs: CaseRun[]): string[] {
  const models = groupedBy(runs, ({ model }) => model ?? "").map(([name, own]) => ({ name, ...summaryOf(own) }));
  const rows = models.map((model) => [
    `${model.pass}/${model.runs}`,
    figure(model.tokens, 0),
    costText(model),
    figure(model.seconds, 2),
    oneLine(model.name),
  ]);
  const scores = models.flatMap(({ name, scores }) => {
    const means = scores.map(({ criterion, mean }) => `${criterion} ${mean.toFixed(1)}`).join(", ");
    return means ? `  ${name && `${oneLine(name)}: `}${means}` : [];
  });
  return [
    ...(models[0]?.name ? ["", ...aligned([["Passed", "Tokens", "Cost", "Seconds", "Model"], ...rows], 9)] : []),
    ...(scores.length > 0 ? ["", `Mean scores, 1 to 5 (${MODEL_LABELLED}):`, ...scores] : []),
  ];
}

/** A row for each case, then each problem, then the models side by side, then the totals. */
export function tableOf(runs: CaseRun[]): string {
  const rows = groupedBy(runs, caseOf).map(([name, own]) => {
    const { pass, tokens, seconds } = summaryOf(own);
    const verdict = verdictOf({ problems: own.flatMap(({ problems }) => problems) });
    return [verdict, `${pass}/${own.length}`, figure(tokens, 0), figure(seconds, 2), oneLine(name)];
  });
  const lines = aligned([["Result", "Passed", "Tokens", "Seconds", "Case"], ...rows], 6);
  const details = runs.flatMap((run) =>
    run.problems.length > 0
      ? ["", oneLine(titleOf(run)), ...run.problems.map(({ kind, message }) => `  ${kind}: ${oneLine(message, 1200)}`)]
      : [],
  );
  const { pass, fail, error } = tally(runs);
  const totals = `${pass} passed, ${fail} failed, ${error} could not be checked.`;
  return [...lines, ...details, ...comparisonOf(runs), "", totals].join("\n");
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
  const time = runs.reduce((sum, { seconds }) => sum + (seconds ?? 0), 0).toFixed(3);
  const totals = `name="${xml(suite)}" tests="${runs.length}" failures="${fail}" errors="${error}" time="${time}"`;
  const cases = runs.map((run) => {
    const open = `    <testcase classname="${xml(suite)}" name="${xml(titleOf(run))}" time="${(run.seconds ?? 0).toFixed(3)}"`;
    const messages = run.problems.map(({ message }) => xml(message));
    if (messages.length === 0) return `${open}/>`;
    const tag = verdictOf(run) === "fail" ? "failure" : "error";
    return `${open}>\n      <${tag} message="${messages[0]}">${messages.join("\n")}</${tag}>\n    </testcase>`;
  });
  const body = [`<testsuites ${totals}>`, `  <testsuite ${totals}>`, ...cases, "  </testsuite>", "</testsuites>"];
  return `<?xml version="1.0" encoding="UTF-8"?>\n${body.join("\n")}\n`;
}
