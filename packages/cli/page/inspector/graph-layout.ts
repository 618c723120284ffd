import { type EdgeLabel, Graph, type GraphLabel, layout, type NodeLabel, type Point } from "@dagrejs/dagre";

export interface Drawing {
  width: number;
  height: number;
  nodes: { id: string; label: string; x: number; y: number; width: number; height: number; terminal: boolean }[];
  edges: { path: string; conditional: boolean; label: string; x: number; y: number }[];
}

// LangGraph writes only these two kinds of line. Mermaid itself would add megabytes, and needs inline styles.
const NODE = /^\t([\w-]+)\(\[?(?:<p>)?(.*?)(?:<\/p>|<hr\/>|\]?\)(?::::\w+)?$)/gm;
const EDGE = /^\t([\w-]+) (?:-[-.] &nbsp;(.*)&nbsp; )?(-->|-?\.->) ([\w-]+);$/gm;

/** Labels are set in a monospace font, so their width is known without measuring. */
const CHARACTER_WIDTH = 7.3;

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

/** Lays out LangGraph's Mermaid flowchart, from left to right or from top to bottom. */
export function draw(mermaid: string, rankdir: "LR" | "TB"): Drawing {
  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel>({ multigraph: true });
  graph.setGraph({ rankdir, nodesep: 20, ranksep: 26, edgesep: 20, marginx: 6, marginy: 6 });
  const nodes = Array.from(mermaid.matchAll(NODE), ([, id = "", name = ""]) => {
    const terminal = id === "__start__" || id === "__end__";
    const label = terminal ? id.replaceAll("_", "") : name;
    const size = { width: label.length * CHARACTER_WIDTH + (terminal ? 18 : 24), height: terminal ? 22 : 32 };
    graph.setNode(id, { ...size });
    return { id, label, terminal, ...size };
  });
  const edges = Array.from(mermaid.matchAll(EDGE), ([, v = "", label = "", arrow, w = ""], index) => {
    return { v, w, name: `${index}`, label, conditional: arrow !== "-->" };
  }).filter(({ v, w }) => graph.hasNode(v) && graph.hasNode(w));
  for (const { v, w, name, label } of edges) {
    graph.setEdge(v, w, label ? { width: label.length * CHARACTER_WIDTH, height: 14, labelpos: "c" } : {}, name);
  }
  layout(graph);
  const { width = 0, height = 0 } = graph.graph();
  return {
    width,
    height,
    nodes: nodes.map((node) => ({ ...node, x: graph.node(node.id).x ?? 0, y: graph.node(node.id).y ?? 0 })),
    edges: edges.map(({ v, w, name, label, conditional }) => {
      const { points = [], x = 0, y = 0 } = graph.edge(v, w, name);
      return { path: pathThrough(points), conditional, label, x, y };
    }),
  };
}
