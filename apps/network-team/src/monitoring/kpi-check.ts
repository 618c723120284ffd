import { type AgentConfig, BradkError } from "@bradk/core";
import { PrebuiltWorkflow } from "@bradk/prebuilt";
import { cellsIn } from "../cell-names.js";
import { Kpis } from "../network/cells.js";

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
    const readKpis = (await this.config.listTools("network")).find(({ name }) => name === "read_kpis");
    if (!readKpis) throw new BradkError("tool_error", "The network has no read_kpis tool. Check NETWORK_URL.");
    const all = Kpis.array().parse(JSON.parse(await readKpis.invoke({ cell: "all" })));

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
