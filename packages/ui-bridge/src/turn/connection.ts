import type { Sender, TaskService } from "@bradk/core/runtime";

/** One HTTP request from a front end, once the server's guards have passed it. */
export interface Connection {
  tasks: TaskService;
  sender: Sender;
  /** Aborts when the connection closes before the response has ended. */
  signal: AbortSignal;
  /** Whether it was the client that closed it, and not the server or a time-out of the network. */
  wasClosedByClient(): boolean;
  /** Whether timelines have arguments and results. It saves asking for them, and grants nothing. */
  hasContent: boolean;
  /** Throws if there is no room to load this many stored bytes. */
  hold(bytes: number): void;
  /** What the caller may be told of an error. */
  describe(error: unknown): { code: string; message: string };
}
