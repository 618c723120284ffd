// X.509 certificates for tests, in as much DER as RFC 5280 needs for them.
import { generateKeyPairSync, randomBytes, sign, X509Certificate } from "node:crypto";

function der(tag, ...pieces) {
  const body = Buffer.concat(pieces.map((piece) => Buffer.from(piece)));
  const { length } = body;
  const size = length < 128 ? [length] : length < 256 ? [0x81, length] : [0x82, length >> 8, length & 255];
  return Buffer.concat([Buffer.from([tag, ...size]), body]);
}

const sequence = (...pieces) => der(0x30, ...pieces);
const oid = (hex) => der(6, Buffer.from(hex, "hex"));
const named = (name) => sequence(der(0x31, sequence(oid("550403"), der(12, name))));
const day = (offset) =>
  der(23, `${new Date(Date.now() + offset * 864e5).toISOString().replace(/\D/g, "").slice(2, 14)}Z`);
const ECDSA_SHA256 = sequence(oid("2a8648ce3d040302"));
const IS_AUTHORITY = sequence(oid("551d13"), der(1, [255]), der(4, sequence(der(1, [255]))));
const forAddress = (address) => sequence(oid("551d11"), der(4, sequence(der(0x87, address))));

/** A certificate and its key, as PEM. With no `issuer` it is an authority. */
export function certificate(name, issuer = undefined, { address = [127, 0, 0, 1], days = 1 } = {}) {
  const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const signed = sequence(
    der(0xa0, der(2, [2])),
    der(2, [1], randomBytes(8)),
    ECDSA_SHA256,
    named(issuer?.name ?? name),
    sequence(day(-2), day(days)),
    named(name),
    publicKey.export({ type: "spki", format: "der" }),
    der(0xa3, sequence(issuer ? forAddress(address) : IS_AUTHORITY)),
  );
  const whole = sequence(signed, ECDSA_SHA256, der(3, [0], sign("sha256", signed, issuer?.key ?? privateKey)));
  return { name, cert: String(new X509Certificate(whole)), key: privateKey.export({ type: "pkcs8", format: "pem" }) };
}
