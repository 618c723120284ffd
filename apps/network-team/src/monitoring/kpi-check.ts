import type { AgentConfig } from "@bradk/core";
import { PrebuiltWorkflow } from "@bradk/prebuilt";
import { cellsIn } from "../cell-names.js";
import type { Kpis } from "../network/cells.js";
import { readKpis } from "../network/tools.js";

const SLOW_BELOW_MBPS = 100;
const MAX_ROWS = 10;

/** A workflow of our own, with no model in it: it tabulates the cells that `query` names, or the slowest of all. */
export class KpiCheck extends PrebuiltWorkflow<{ query: string; table: string; problem?: string }> {
  constructor(private readonly config: AgentConfig) {
    super();
  }

  protected async run({ query }: { query: string }) {
    const named = cellsIn(query);
    this.status(`Reading the KPIs of ${named.join(", ") || "every cell"}…`);
    const all = await readKpis(this.config, "all");

    const unknown = named.find((name) => !all.some(({ cell }) => cell === name));
    if (unknown) return { problem: `There is no ${unknown}. Name one of cell-1 to cell-${all.length}.` };
    const cells = named.length > 0 ? all.filter(({ cell }) => named.includes(cell)) : all;
    const rows = cells.toSorted((a, b) => a.throughput_mbps - b.throughput_mbps).map(row);
    const more = rows.length > MAX_ROWS ? [`\nThese are the slowest ${MAX_ROWS} of ${rows.length}.`] : [];
    return { table: [HEADER, ...rows.slice(0, MAX_ROWS), ...more].join("\n") };
  }
}

const HEADER = "| Cell | State | Throughput | SINR | Load |\n| --- | --- | --: | --: | --: |";

function row({ cell, throughput_mbps, sinr_db, load_percent }: Kpis): string {
  const state = throughput_mbps < SLOW_BELOW_MBPS ? "slow" : "healthy";
  return `| ${cell} | ${state} | ${throughput_mbps} Mbps | ${sinr_db} dB | ${load_percent}% |`;
}

/** The slow cells in a table, slowest first. */
export function slowCellsIn(table: string): string[] {
  return table.match(/(?<=^\| )cell-\d+(?= \| slow \|)/gm) ?? [];
}
