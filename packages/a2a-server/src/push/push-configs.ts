import type { TaskPushNotificationConfig } from "@a2a-js/sdk";
import { PushNotificationNotSupportedError } from "@a2a-js/sdk/errors";
import { BradkError } from "@bradk/core";
import { digest } from "@bradk/core/spi";
import type { Call } from "../a2a/request-handler.js";
import type { ServedAgent } from "../served-agent.js";
import { ownerOf } from "../tasks/admission.js";
import type { Task } from "../tasks/task.js";
import { type WebhookConfig, withWebhook } from "./webhook.js";
import type { WebhookGuard } from "./webhook-guard.js";

/** The credentials are for the webhook alone, and are never read back. */
function encode(taskId: string, { id, url, token = "", authentication }: WebhookConfig): TaskPushNotificationConfig {
  const scheme = authentication && { scheme: authentication.scheme, credentials: "" };
  return { tenant: "", taskId, id, url, token, authentication: scheme };
}

/** A2A's operations on push notification configs, for one request. Making one throws if push is off. */
export class PushConfigs {
  readonly #guard: WebhookGuard;

  constructor(
    private readonly agent: ServedAgent,
    private readonly call: Call,
  ) {
    if (!agent.webhookGuard) {
      throw new PushNotificationNotSupportedError(
        "This agent's card does not turn on capabilities.pushNotifications. Stream or poll the task instead.",
      );
    }
    this.#guard = agent.webhookGuard;
  }

  /** Checks a config that came with a message, and returns the change that adds it to the message's task. */
  amendment(config: TaskPushNotificationConfig): (task: Task) => Task {
    const webhook = this.#decode(config);
    return (task) => withWebhook(task, webhook);
  }

  async create(config: TaskPushNotificationConfig): Promise<TaskPushNotificationConfig> {
    const { id } = await this.#task(config.taskId);
    const webhook = this.#decode(config);
    this.agent.courier.attend(await this.agent.tasks.book.update(id, (task) => withWebhook(task, webhook)));
    return encode(id, webhook);
  }

  /** A 0.3 caller may leave `id` out, or say "default", to get the first. */
  async get(taskId: string, id: string): Promise<TaskPushNotificationConfig> {
    const configs = await this.list(taskId);
    const meansFirst = this.call.version === "0.3" && ["", "default"].includes(id);
    const found = configs.find((config) => config.id === id) ?? (meansFirst ? configs[0] : undefined);
    if (!found) throw new BradkError("not_found", "The task has no such push notification config.");
    return found;
  }

  async list(taskId: string): Promise<TaskPushNotificationConfig[]> {
    const { webhooks = [] } = await this.#task(taskId);
    return webhooks.map((webhook) => encode(taskId, webhook));
  }

  /** What the webhook was still to be told goes with it. Deleting twice is not an error. */
  async delete(taskId: string, id: string): Promise<void> {
    await this.#task(taskId);
    await this.agent.tasks.book.update(taskId, (task) => {
      const webhooks = task.webhooks?.filter((webhook) => webhook.id !== id);
      return webhooks?.length === task.webhooks?.length ? undefined : { ...task, webhooks };
    });
  }

  #task(id: string): Promise<Task> {
    return this.agent.tasks.book.owned(ownerOf(this.call.sender), id);
  }

  #decode({ id, url, token, authentication }: TaskPushNotificationConfig): WebhookConfig {
    this.#guard.check(url);
    // Clients send their config with every message. Named after its url, it stays one webhook.
    return { id: id || digest(url), url, token: token || undefined, authentication, version: this.call.version };
  }
}
