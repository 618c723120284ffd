import { useMemo } from "preact/hooks";
import type { Task } from "../state/task.js";
import { draw } from "./graph-layout.js";
import { outcomeOf } from "./timeline.js";

/** A drawing that is wider than this would shrink too far, so it runs downwards instead. */
const MAX_WIDTH = 500;

/** The agent's graph, with each node as it last was in `task`. */
export function GraphView({ mermaid, task }: { mermaid: string; task: Task | undefined }) {
  const { width, height, nodes, edges } = useMemo(() => {
    const across = draw(mermaid, "LR");
    return across.width <= MAX_WIDTH ? across : draw(mermaid, "TB");
  }, [mermaid]);
  const stateOf = (label: string) => {
    const span = task?.spans.findLast(({ type, name }) => type === "node" && name === label);
    return task && span ? outcomeOf(span, task) : "idle";
  };
  if (nodes.length === 0) return <pre>{mermaid}</pre>;
  return (
    <div class="graph">
      <svg viewBox={`0 0 ${width} ${height}`} width={width} aria-label="The agent's graph">
        <marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" orient="auto">
          <path d="M0 0 8 4 0 8z" />
        </marker>
        {edges.map(({ path, conditional, label, x, y }) => (
          <g key={path} class={conditional ? "edge conditional" : "edge"}>
            <path d={path} marker-end="url(#arrow)" />
            <text x={x} y={y}>
              {label}
            </text>
          </g>
        ))}
        {nodes.map(({ id, label, x, y, width, height, terminal }) => (
          <g key={id} class={terminal ? "node terminal" : `node ${stateOf(label)}`}>
            {!terminal && <title>{`${label}: ${stateOf(label)}`}</title>}
            <rect x={x - width / 2} y={y - height / 2} width={width} height={height} rx={terminal ? 8 : 7} />
            <text x={x} y={y}>
              {label}
            </text>
          </g>
        ))}
      </svg>
    </div>
  );
}
