import { type EdgeLabel, Graph, type GraphLabel, layout, type NodeLabel, type Point } from "@dagrejs/dagre";
import type { GraphShape } from "../../../src/playground-api.js";

export interface Drawing {
  width: number;
  height: number;
  nodes: { id: string; label: string; x: number; y: number; width: number; height: number; terminal: boolean }[];
  edges: { path: string; conditional: boolean; label: string; x: number; y: number }[];
}

/** How far a node's edge to itself stands out from it. */
const LOOP = 22;

/** A label's width in the font that the style sheet gives it. */
function widthOf(label: string): number {
  const context = document.createElement("canvas").getContext("2d");
  if (!context) return label.length * 12;
  context.font = `12px ${getComputedStyle(document.documentElement).getPropertyValue("--mono")}`;
  return context.measureText(label).width;
}

/** A smooth line that starts and ends at the outer points. */
function pathThrough(points: Point[]): string {
  return points
    .map(({ x, y }, index) => {
      const next = points[index + 1];
      if (index === 0 || !next) return `${index === 0 ? "M" : "L"}${x} ${y}`;
      const end = index === points.length - 2 ? next : { x: (x + next.x) / 2, y: (y + next.y) / 2 };
      return `Q${x} ${y} ${end.x} ${end.y}`;
    })
    .join("");
}

/** Lays out a graph, from left to right or from top to bottom. */
export function draw(shape: GraphShape, rankdir: "LR" | "TB"): Drawing {
  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel>({ multigraph: true });
  graph.setGraph({ rankdir, nodesep: 20, ranksep: 26, edgesep: 20, marginx: 6, marginy: 6 });
  // A name could be anything, such as "constructor".
  const keyOf = (name: string) => `n${shape.nodes.indexOf(name)}`;
  const known = shape.edges.filter(
    ({ source, target }) => shape.nodes.includes(source) && shape.nodes.includes(target),
  );
  const across = rankdir === "LR";

  const boxes = shape.nodes.map((id) => {
    const terminal = id === "__start__" || id === "__end__";
    const label = terminal ? id.replaceAll("_", "") : id;
    const [width, height] = [widthOf(label) + (terminal ? 18 : 24), terminal ? 22 : 32];
    // dagre routes an edge from a node to itself far from the node, so it is only asked to leave room for one.
    const loop = known.find(({ source, target }) => source === id && target === id);
    const room = loop ? 2 * (LOOP + (loop.label ? (across ? 14 : widthOf(loop.label)) : 0)) : 0;
    graph.setNode(keyOf(id), across ? { width, height: height + room } : { width: width + room, height });
    return { id, label, terminal, width, height, loop };
  });
  const links = known.filter(({ source, target }) => source !== target);
  links.forEach(({ source, target, label }, index) => {
    const size = label ? ({ width: widthOf(label), height: 14, labelpos: "c" } as const) : {};
    graph.setEdge(keyOf(source), keyOf(target), { ...size }, `${index}`);
  });
  layout(graph);

  const nodes = boxes.map((box) => {
    const { x = 0, y = 0 } = graph.node(keyOf(box.id));
    return { ...box, x, y };
  });
  /** Moves an edge's end from the room around a node onto the node. */
  const onto = (name: string, point: Point): Point => {
    const { x = 0, y = 0, width = 0, height = 0 } = nodes.find(({ id }) => id === name) ?? {};
    const within = (at: number, middle: number, size: number) =>
      Math.min(middle + size / 2, Math.max(middle - size / 2, at));
    return { x: within(point.x, x, width), y: within(point.y, y, height) };
  };
  const edges = links.map(({ source, target, label = "", conditional = false }, index) => {
    const { points = [], x = 0, y = 0 } = graph.edge(keyOf(source), keyOf(target), `${index}`);
    const ends = points.map((point, at) =>
      at === 0 ? onto(source, point) : at === points.length - 1 ? onto(target, point) : point,
    );
    return { path: pathThrough(ends), conditional, label, x, y };
  });
  const loops = nodes.flatMap(({ loop, x, y, width, height }) => {
    if (!loop) return [];
    const { label = "", conditional = false } = loop;
    const [top, right] = [y - height / 2, x + width / 2];
    return across
      ? { path: `M${x + 8} ${top}c8 ${-LOOP} -24 ${-LOOP} -16 0`, conditional, label, x, y: top - LOOP - 4 }
      : {
          path: `M${right} ${y + 8}c${LOOP} 8 ${LOOP} -24 0 -16`,
          conditional,
          label,
          x: right + LOOP + widthOf(label) / 2,
          y,
        };
  });
  const { width = 0, height = 0 } = graph.graph();
  return { width, height, nodes, edges: [...edges, ...loops] };
}
