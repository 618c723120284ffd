import type { Progress, RemoteTask } from "./job.js";

/** The tasks that other agents are running for this one, which a cancel has to reach. */
export class RemoteTasks {
  /** The remote conversations that a call is using now. */
  readonly busyContexts = new Set<string>();

  constructor(
    public all: Progress["remoteTasks"],
    private readonly onChange: () => void,
  ) {}

  /** Notes the task that is billed under `source`, or, with undefined, that it has ended. */
  set(source: string, task: RemoteTask | undefined): void {
    const { [source]: _previous, ...others } = this.all;
    this.all = task ? { ...others, [source]: task } : others;
    this.onChange();
  }

  /** Whether a call or an open task is using this remote conversation. */
  isUsing(contextId: string): boolean {
    return this.busyContexts.has(contextId) || Object.values(this.all).some((task) => task.contextId === contextId);
  }
}
