/** A task's state in A2A 0.3's spelling, whichever version was spoken. */
export type TaskState =
  | "submitted"
  | "working"
  | "input-required"
  | "auth-required"
  | "completed"
  | "canceled"
  | "failed"
  | "rejected"
  | "unknown";

/** A task as the caller knows it, the same in A2A 0.3 and 1.0. On a stream, it includes every event so far. */
export interface TaskView {
  /** What the server sent. More kinds may be added. */
  kind: "task" | "message" | "status-update" | "artifact-update";
  /** The task's id; empty for a bare message. */
  id: string;
  contextId: string;
  /** A bare message counts as `completed`. */
  state: TaskState;
  /** The text of the artifacts, or of a bare message. */
  text: string;
  /** The values of the data parts beside that text. */
  data: unknown[];
  /** The text of the status message: progress, a question, or why the task failed. */
  statusText: string;
  /** Set while the task is `input-required`. */
  question?: { id?: string; text: string; responseSchema?: unknown };
  /** The metadata of this task, message or event alone. */
  metadata: Record<string, unknown>;
  /** The JSON-RPC result, untouched. */
  raw: unknown;
}

type Content = Pick<TaskView, "text" | "data">;

interface WirePart {
  text?: string;
  data?: unknown;
}

interface WireArtifact {
  artifactId: string;
  parts?: WirePart[];
}

/** A task, message or event of either version, or 1.0's wrapper around one. */
export interface WireResult {
  task?: WireResult;
  message?: WireResult;
  statusUpdate?: WireResult;
  artifactUpdate?: WireResult;
  id?: string;
  taskId?: string;
  contextId?: string;
  parts?: WirePart[];
  status?: {
    state: string;
    message?: { parts?: WirePart[]; metadata?: { interrupt?: { id?: string; response_schema?: unknown } } };
  };
  artifacts?: WireArtifact[];
  artifact?: WireArtifact;
  append?: boolean;
  metadata?: Record<string, unknown>;
}

/** Returns a function that applies each result of one call in turn, and gives the view after it. */
export function taskViewer(): (raw: WireResult) => TaskView {
  const artifacts = new Map<string, Content>();
  let status: WireResult["status"];

  return (raw) => {
    const item = raw.task ?? raw.message ?? raw.statusUpdate ?? raw.artifactUpdate ?? raw;
    const kind = item.artifact ? "artifact-update" : item.parts ? "message" : item.id ? "task" : "status-update";
    status = item.status ?? status;
    if (kind === "task") artifacts.clear();
    for (const { artifactId, parts } of item.artifact ? [item.artifact] : (item.artifacts ?? [])) {
      artifacts.set(artifactId, contentOf(parts, item.append ? artifacts.get(artifactId) : undefined));
    }

    const contents = kind === "message" ? [contentOf(item.parts)] : [...artifacts.values()];
    const state = kind === "message" && !status ? "completed" : toState(status?.state);
    const statusText = contentOf(status?.message?.parts).text;
    const interrupt = status?.message?.metadata?.interrupt;
    return {
      kind,
      id: item.id ?? item.taskId ?? "",
      contextId: item.contextId ?? "",
      state,
      text: contents.reduce((text, content) => text + content.text, ""),
      data: contents.flatMap((content) => content.data),
      statusText,
      ...(state === "input-required" && {
        question: { id: interrupt?.id, text: statusText, responseSchema: interrupt?.response_schema },
      }),
      metadata: item.metadata ?? {},
      raw,
    };
  };
}

function contentOf(parts: WirePart[] = [], before: Content = { text: "", data: [] }): Content {
  return {
    text: before.text + parts.map((part) => part.text ?? "").join(""),
    data: [...before.data, ...parts.filter((part) => "data" in part).map((part) => part.data)],
  };
}

function toState(wire = "unknown"): TaskState {
  const state = wire.replace("TASK_STATE_", "").toLowerCase().replaceAll("_", "-");
  // A state outside the protocol is passed on, so that the failing assertion shows it.
  return state === "unspecified" ? "unknown" : (state as TaskState);
}
