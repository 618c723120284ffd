import { useMemo } from "preact/hooks";
import type { GraphShape } from "../../../src/playground-api.js";
import type { Entry } from "../../api/wire.js";
import { draw } from "./graph-layout.js";

/** A drawing that is wider than this would shrink too far, so it runs downwards instead. */
const MAX_WIDTH = 500;

/** The agent's graph, with each node as it last was in `entries`. */
export function GraphView({ graph, entries }: { graph: GraphShape; entries: Entry[] }) {
  const { width, height, nodes, edges } = useMemo(() => {
    const across = draw(graph, "LR");
    return across.width <= MAX_WIDTH ? across : draw(graph, "TB");
  }, [graph]);
  // A subgraph's node has a longer path, whatever its name.
  const stateOf = (name: string) =>
    entries.findLast(({ path }) => path?.length === 1 && path[0] === name)?.status ?? "idle";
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
          <g key={id} class={terminal ? "node terminal" : `node ${stateOf(id)}`}>
            {!terminal && <title>{`${label}: ${stateOf(id)}`}</title>}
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
