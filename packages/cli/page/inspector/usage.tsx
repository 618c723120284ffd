import type { Usage as Tokens } from "@bradk/core";
import { duration } from "../format.js";
import type { Task } from "../state/task.js";

function Shares({ by, shares }: { by: string; shares: Record<string, Tokens | null> }) {
  if (Object.keys(shares).length === 0) return null;
  return (
    <table aria-label={`Usage by ${by.toLowerCase()}`}>
      <thead>
        <tr>
          <th>{by}</th>
          <th>In</th>
          <th>Out</th>
          <th>Total</th>
          <th>Time</th>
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
              </>
            ) : (
              <td colSpan={4}>Not reported</td>
            )}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

export function Usage({ bill }: { bill: Task["bill"] }) {
  if (!bill) return <p class="hint">No usage has been reported.</p>;
  const unpriced = [...(bill.unpriced?.models ?? []), ...(bill.unpriced?.agents ?? [])].join(", ");
  const figures = {
    Tokens: bill.total.totalTokens.toLocaleString(),
    "Model time": duration(bill.total.inferenceTime * 1000),
    "Tool calls": bill.toolCalls,
    [unpriced ? "Partial cost" : "Cost"]: bill.cost?.toLocaleString([], { maximumSignificantDigits: 3 }),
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
