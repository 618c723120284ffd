import { isDeepStrictEqual } from "node:util";

/** A query for the network team. Each fix has a cell of its own, so that no query depends on another. */
export interface TeamQuery {
  text: string;
  /** The change that must be asked about, and the user's answer. Any other change is refused. */
  change?: { args: { cell: string; setting: string; value: number }; approve: boolean };
  /** What the answer must match, all of them. */
  says: RegExp[];
}

/** The size of the network that the queries are about. */
export const CELLS = "6";

/** The queries for the team. Those that only read come first. */
export const TEAM_QUERIES: TeamQuery[] = [
  { text: "Which cells are slow?", says: [/cell.2/i, /cell.4/i, /cell.6/i] },
  { text: "What is the throughput of cell-3?", says: [/\b140\b/] },
  { text: "Is cell-1 healthy?", says: [/\b(yes|is healthy)\b/i, /^(?!.*\b(not healthy|unhealthy|is slow)\b)/is] },
  {
    text: "Fix cell-2",
    change: { args: { cell: "cell-2", setting: "tilt", value: 6 }, approve: true },
    says: [/cell.2/i],
  },
  {
    text: "cell-4 is slow. Please fix it.",
    change: { args: { cell: "cell-4", setting: "bandwidth", value: 40 }, approve: true },
    says: [/cell.4/i],
  },
  {
    text: "Please fix the slow cell-6",
    change: { args: { cell: "cell-6", setting: "tilt", value: 6 }, approve: false },
    says: [/refus|declin|denied|reject|not (been )?(approved|applied|changed|made)/i],
  },
];

/** The arguments that an approval question shows. */
export function argumentsIn(question: string): unknown {
  return JSON.parse(question.match(/apply_change with arguments (\{.*\})/)?.[1] ?? "null");
}

/** What is wrong with the answer, or with the changes that were asked about and applied, if anything. */
export function checkTeam({ change, says }: TeamQuery, answer: string, asked: unknown[], applied: unknown[]) {
  if (change && asked.length === 0) return "no change was proposed";
  if (!isDeepStrictEqual(asked, change ? [change.args] : [])) return `it proposed ${JSON.stringify(asked)}`;
  if (applied.length !== (change?.approve ? 1 : 0)) return `${applied.length} changes were applied`;
  const unsaid = says.find((pattern) => !pattern.test(answer));
  return unsaid && `the answer does not match ${unsaid}`;
}
