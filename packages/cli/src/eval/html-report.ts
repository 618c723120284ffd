import Mustache from "mustache";
import { printable } from "../terminal.js";
import { PAGE } from "./html-page.js";
import type { Judge } from "./judge.js";
import { titleOf } from "./reports.js";
import {
  type CaseRun,
  CRITERIA,
  costText,
  figure,
  groupedBy,
  MODEL_LABELLED,
  type Summary,
  summaryOf,
  tally,
  verdictOf,
} from "./summary.js";

const modelOf = ({ model }: CaseRun) => model ?? "The agent's own model";

/** One HTML file that needs nothing beside it: the models side by side, then each case, then each run. */
export function htmlReport(file: string, runs: CaseRun[], judge: Judge | undefined): string {
  const models = groupedBy(runs, modelOf).map(([label, own]) => ({ label, ...summaryOf(own) }));
  /** A bar for each model. Without `top`, the longest fills the width. */
  const chart = (title: string, barOf: (model: Summary) => [value: number | undefined, text: string], top?: number) => {
    const bars = models.map((model) => {
      const [value = 0, text] = barOf(model);
      return { label: model.label, value, text };
    });
    const full = top ?? (Math.max(...bars.map(({ value }) => value)) || 1);
    return { title, bars: bars.map((bar) => ({ ...bar, percent: ((100 * bar.value) / full).toFixed(1) })) };
  };

  const measured = {
    heading: "Models",
    note: "A run that could not be checked has not passed. Cost, time and tokens are means for one run of a case.",
    charts: [
      chart(
        "Pass rate",
        ({ pass, runs }) => [pass / runs, `${Math.floor((100 * pass) / runs)}% (${pass} of ${runs})`],
        1,
      ),
      chart("Cost", (model) => [model.cost, costText(model)]),
      chart("Time, in seconds", ({ seconds }) => [seconds, figure(seconds, 2)]),
      chart("Tokens", ({ tokens }) => [tokens, figure(tokens, 0)]),
    ],
  };
  const scored = CRITERIA.filter((name) => models.some(({ scores }) => scores.some((each) => each.criterion === name)));
  const judged = judge && {
    heading: `Scores (${MODEL_LABELLED})`,
    note: `Means from 1 to 5, as ${judge.name} gave them. Its ${judge.tokens} tokens are in no other figure.`,
    charts: scored.map((name) => {
      const barOf = ({ scores }: Summary): [number | undefined, string] => {
        const found = scores.find(({ criterion }) => criterion === name);
        return [found?.mean, found ? `${found.mean.toFixed(1)} (n = ${found.count})` : "not scored"];
      };
      return chart(name, barOf, 5);
    }),
  };
  const view = {
    file,
    date: new Date().toISOString(),
    ...tally(runs),
    sections: judged ? [measured, judged] : [measured],
    models: models.map(({ label }) => label),
    cases: groupedBy(runs, ({ name }) => name).map(([name, all]) => ({
      name,
      cells: groupedBy(all, modelOf).map(([, own]) => ({
        verdict: verdictOf({ problems: own.flatMap(({ problems }) => problems) }),
        text: `${tally(own).pass} of ${own.length} passed`,
      })),
    })),
    runs: runs.map(runView),
  };
  return Mustache.render(PAGE, view, {}, { escape: (value) => Mustache.escape(printable(String(value))) });
}

function runView(run: CaseRun) {
  const turns = run.turns.flatMap(({ said, reply, scores }) => [
    { label: "Said", text: said },
    { label: "Reply", text: reply },
    ...scores.map(({ criterion, score, reason }) => ({
      label: criterion,
      text: `${score} of 5 (${MODEL_LABELLED}): ${reason}`,
    })),
  ]);
  const problems = run.problems.map(({ kind, message }) => ({ label: kind, text: message }));
  return { title: titleOf(run), verdict: verdictOf(run), isOpen: problems.length > 0, lines: [...turns, ...problems] };
}
