import type * as A2A from "@a2a-js/sdk";
import { BradkError } from "@bradk/core";
import { type TaskService, type WebhookConfig, withWebhook } from "@bradk/core/runtime";
import { digest } from "@bradk/core/spi";
import type { WebhookGuard } from "../../push/webhook-guard.js";
import type { ProtocolDeps } from "../deps.js";
import type { A2ACall } from "./call.js";

type Config = A2A.TaskPushNotificationConfig;
type ConfigList = A2A.ListTaskPushNotificationConfigsResponse;

/** The credentials are for the webhook alone, and are never read back. */
function encode(taskId: string, { id, url, token = "", authentication }: WebhookConfig): Config {
  const scheme = authentication && { scheme: authentication.scheme, credentials: "" };
  return { tenant: "", taskId, id, url, token, authentication: scheme };
}

/** A2A's methods on push notification configs, for one request. Each throws if push is off. */
export class PushConfigs {
  constructor(
    protected readonly tasks: TaskService,
    protected readonly call: A2ACall,
    protected readonly deps: Pick<ProtocolDeps, "card" | "webhookGuard">,
  ) {}

  async createTaskPushNotificationConfig(config: Config): Promise<Config> {
    const webhook = this.decodeWebhook(config);
    await this.tasks.amend(this.call.sender, config.taskId, (task) => withWebhook(task, webhook));
    return encode(config.taskId, webhook);
  }

  /** A 0.3 caller may leave `id` out, or say "default", to get the first. */
  async getTaskPushNotificationConfig({ taskId, id }: A2A.GetTaskPushNotificationConfigRequest): Promise<Config> {
    const { configs } = await this.listTaskPushNotificationConfigs({ taskId });
    const meansFirst = this.call.version === "0.3" && ["", "default"].includes(id);
    const found = configs.find((config) => config.id === id) ?? (meansFirst ? configs[0] : undefined);
    if (!found) throw new BradkError("not_found", "The task has no such push notification config.");
    return found;
  }

  async listTaskPushNotificationConfigs({ taskId }: { taskId: string }): Promise<ConfigList> {
    this.#requirePush();
    const { webhooks = [] } = await this.tasks.own(this.call.sender, taskId);
    return { configs: webhooks.map((webhook) => encode(taskId, webhook)), nextPageToken: "" };
  }

  /** What the webhook was still to be told goes with it. Deleting twice is not an error. */
  async deleteTaskPushNotificationConfig({ taskId, id }: A2A.DeleteTaskPushNotificationConfigRequest): Promise<void> {
    this.#requirePush();
    await this.tasks.amend(this.call.sender, taskId, (task) => {
      const webhooks = task.webhooks?.filter((webhook) => webhook.id !== id);
      return webhooks?.length === task.webhooks?.length ? undefined : { ...task, webhooks };
    });
  }

  /** Checks a config, which may also come with a message. */
  protected decodeWebhook({ id, url, token, authentication }: Config): WebhookConfig {
    this.#requirePush().check(url);
    // Clients send their config with every message. Named after its url, it stays one webhook.
    return { id: id || digest(url), url, token: token || undefined, authentication, version: this.call.version };
  }

  #requirePush(): WebhookGuard {
    if (this.deps.webhookGuard) return this.deps.webhookGuard;
    throw new BradkError(
      "push_notification_not_supported",
      "This agent's card does not turn on capabilities.pushNotifications. Stream or poll the task instead.",
    );
  }
}
