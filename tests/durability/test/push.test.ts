import { createServer } from "node:http";
import { describe } from "vitest";
import { listen } from "../src/rig/listen.js";
import { answerTo } from "../src/rig/team.js";
import { DURABLE, needs, test } from "./with-rig.js";

const TOKEN = "token-for-the-webhook";
const card = { name: "worker", description: "", capabilities: { pushNotifications: true } };

/** A webhook on loopback that answers 503 while it is `down`, and keeps what it takes. */
async function webhook(rig) {
  const hook = { url: "", down: false, refused: 0, taken: [] };
  const server = createServer(async (request, response) => {
    const { task } = JSON.parse(Buffer.concat(await request.toArray()).toString());
    if (hook.down) hook.refused++;
    else hook.taken.push({ ...task, token: request.headers["x-a2a-notification-token"] });
    response.writeHead(hook.down ? 503 : 200).end();
  });
  hook.url = `http://127.0.0.1:${await listen(server)}/`;
  rig.defer(() => server.close().closeAllConnections());
  return hook;
}

const serve = (rig, place) => rig.serve(place, { config: { push: { allowPrivate: true } } }, { card });
const statesOf = (hook) => hook.taken.map(({ status }) => status.state.replace("TASK_STATE_", ""));
const send = ({ client }, text, { url }) =>
  client.rpc("SendMessage", {
    message: { messageId: "1", role: "ROLE_USER", parts: [{ text }] },
    configuration: { taskPushNotificationConfig: { url, token: TOKEN } },
  });

for (const type of DURABLE) {
  describe.concurrent(`push notifications: ${type}`, needs(type), () => {
    test("those that were not delivered outlive a restart, in order", async ({ rig, expect }) => {
      const [place, hook] = [rig.place(type), await webhook(rig)];
      hook.down = true;
      const first = await serve(rig, place);
      await send(first, "job", hook);
      await expect.poll(() => hook.refused).toBeGreaterThan(0);
      await first.close();

      hook.down = false;
      await serve(rig, place);
      await expect.poll(() => statesOf(hook)).toEqual(["WORKING", "COMPLETED"]);
      expect(hook.taken[1]).toMatchObject({ token: TOKEN, artifacts: [{ parts: [{ text: answerTo("job") }] }] });
    });

    test("a waiting task's webhook hears from the process that takes the reply", async ({ rig, expect }) => {
      const [place, hook] = [rig.place(type), await webhook(rig)];
      const first = await serve(rig, place);
      const { task } = await send(first, "job apply_config", hook);
      await expect.poll(() => statesOf(hook)).toEqual(["WORKING", "INPUT_REQUIRED"]);
      await first.close();

      const { client } = await serve(rig, place);
      await client.reply(await client.get(task.id), "yes");
      await expect.poll(() => statesOf(hook)).toEqual(["WORKING", "INPUT_REQUIRED", "WORKING", "COMPLETED"]);
    });
  });
}
