import type { Logger, Settings } from "@bradk/core";
import type { TaskService } from "@bradk/core/runtime";
import type { ServedCard } from "../card/served-card.js";
import type { RequestGuards } from "../http/request-guards.js";
import type { WebhookGuard } from "../push/webhook-guard.js";

/** What the A2A and MCP routes work with. */
export interface ProtocolDeps {
  guards: RequestGuards;
  card: ServedCard;
  limits: Settings["limits"];
  logger: Logger;
  /** It resolves once the agent has started. */
  tasks: Promise<TaskService>;
  /** Present when the card turns push notifications on. */
  webhookGuard: WebhookGuard | undefined;
  /** Whether callers may see the graph and its calls: with `BRADK_DEV=1`, and then only on loopback. */
  isDev(): boolean;
}
