import { generateKeyPairSync, sign } from "node:crypto";
import { createServer } from "node:http";
import { TestClient } from "@bradk/testing";
import { listen } from "../src/rig/listen.js";

const encode = (part) => Buffer.from(JSON.stringify(part)).toString("base64url");

/** What every token of the issuer has. */
export const JWT_CLAIMS = { iss: "idp", aud: "agent", sub: "alice", exp: 4_000_000_000 };

/** A JWT issuer, and three callers who are all named alice: by token, by JWT and by hook. */
export async function threeAlices(rig, claims = {}) {
  const { publicKey, privateKey } = generateKeyPairSync("ed25519");
  const keys = JSON.stringify({ keys: [publicKey.export({ format: "jwk" })] });
  const server = createServer((_request, response) => response.end(keys));
  const port = await listen(server);
  rig.defer(() => server.close());
  const unsigned = `${encode({ alg: "EdDSA" })}.${encode({ ...JWT_CLAIMS, ...claims })}`;
  const signed = `${unsigned}.${sign(null, Buffer.from(unsigned), privateKey).toString("base64url")}`;
  const jwt = { issuer: "idp", audience: "agent", jwksUrl: `http://127.0.0.1:${port}/` };
  return {
    auth: { tokens: { alice: "alice-token" }, jwt },
    authenticate: ({ headers }) => headers["x-user"] && { name: headers["x-user"] },
    clientsOf: ({ url }) => ({
      token: new TestClient(url, { token: "alice-token" }),
      jwt: new TestClient(url, { token: signed }),
      hook: new TestClient(url, { headers: { "x-user": "alice" } }),
    }),
  };
}
