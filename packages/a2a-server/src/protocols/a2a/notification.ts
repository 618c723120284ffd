import { V03PushNotificationSerializer } from "@a2a-js/sdk/compat/v0_3/server";
import { V1PushNotificationSerializer } from "@a2a-js/sdk/server";
import type { Notice, Task, WebhookConfig } from "@bradk/core/runtime";
import { encodeTask } from "./codec.js";

const SERIALIZERS = { "0.3": new V03PushNotificationSerializer(), "1.0": new V1PushNotificationSerializer() };

/** The request that tells a webhook of one state: the task as it was then, without its history. */
export function notification(task: Task, notice: Notice, { version, token, authentication }: WebhookConfig) {
  const then = { ...task, ...notice, answer: notice.state === "completed" ? task.answer : undefined };
  const { body, contentType } = SERIALIZERS[version].serialize({
    payload: { $case: "task", value: encodeTask(then, 0) },
  });
  const headers = {
    "content-type": contentType,
    ...(token && { "x-a2a-notification-token": token }),
    ...(authentication?.credentials && { authorization: `${authentication.scheme} ${authentication.credentials}` }),
  };
  return { headers, body };
}
