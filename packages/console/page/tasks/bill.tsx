import type { Bill, Usage } from "@bradk/core";
import type { TaskDetail, WireUsage } from "../api/wire.js";
import { cost, duration } from "../format.js";

type Share = Usage & { cost?: number };

/** An agent that reports only what each event cost does not count its tool calls. */
export type ShownBill = Omit<Bill, "toolCalls"> & { toolCalls?: number };

const shareOf = (wire: WireUsage): Share => ({
  inputTokens: wire.input_tokens,
  outputTokens: wire.output_tokens,
  totalTokens: wire.total_tokens,
  inferenceTime: wire.inference_time,
  cost: wire.cost,
});

export function billOf(task: TaskDetail): ShownBill {
  return {
    total: shareOf(task.usage_total),
    byAgent: Object.fromEntries(
      Object.entries(task.usage_by_agent).map(([name, wire]) => [name, wire && shareOf(wire)]),
    ),
    byModel: Object.fromEntries(Object.entries(task.usage_by_model).map(([name, wire]) => [name, shareOf(wire)])),
    toolCalls: task.tool_calls_total,
    cost: task.cost_total,
    unpriced: task.cost_unpriced,
  };
}

function Shares({ by, shares }: { by: string; shares: Record<string, Share | null> }) {
  if (Object.keys(shares).length === 0) return null;
  const priced = Object.values(shares).some((share) => share?.cost !== undefined);
  return (
    <div class="table">
      <table aria-label={`Usage by ${by.toLowerCase()}`}>
        <thead>
          <tr>
            <th>{by}</th>
            <th>In</th>
            <th>Out</th>
            <th>Total</th>
            <th>Time</th>
            {priced && <th>Cost</th>}
          </tr>
        </thead>
        <tbody>
          {Object.entries(shares).map(([name, share]) => (
            <tr key={name}>
              <th scope="row">{name}</th>
              {share ? (
                <>
                  <td>{share.inputTokens.toLocaleString()}</td>
                  <td>{share.outputTokens.toLocaleString()}</td>
                  <td>{share.totalTokens.toLocaleString()}</td>
                  <td>{duration(share.inferenceTime * 1000)}</td>
                  {priced && <td>{share.cost === undefined ? "No price" : cost(share.cost)}</td>}
                </>
              ) : (
                <td colSpan={priced ? 5 : 4}>Not reported</td>
              )}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export function BillView({ bill }: { bill: ShownBill | undefined }) {
  if (!bill) return <p class="hint">No usage has been reported.</p>;
  const unpriced = [...(bill.unpriced?.models ?? []), ...(bill.unpriced?.agents ?? [])].join(", ");
  const figures = {
    Tokens: bill.total.totalTokens.toLocaleString(),
    "Model time": duration(bill.total.inferenceTime * 1000),
    "Tool calls": bill.toolCalls,
    [unpriced ? "Partial cost" : "Cost"]: bill.cost === undefined ? undefined : cost(bill.cost),
  };
  return (
    <div class="usage">
      <dl>
        {Object.entries(figures).map(
          ([name, figure]) =>
            figure !== undefined && (
              <div key={name}>
                <dt>{name}</dt>
                <dd>{figure}</dd>
              </div>
            ),
        )}
      </dl>
      {unpriced && <p class="hint">The cost is partial: there is no price for {unpriced}.</p>}
      <Shares by="Agent" shares={bill.byAgent} />
      <Shares by="Model" shares={bill.byModel} />
    </div>
  );
}
