import { createPrivateKey, X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { createSecureContext, rootCertificates, type SecureContext } from "node:tls";
import { digest } from "../digest.js";
import { invalidConfig, messageOf } from "../errors.js";

/** The paths of the PEM files for a server with a private CA, or one that wants a client certificate. */
export interface TlsFiles {
  /** The only authorities that the server's certificate may come from. */
  ca?: string;
  /** The client's certificate, followed by any intermediate ones. */
  cert?: string;
  /** The private key of `cert`, not encrypted. */
  key?: string;
}

/** As `TlsFiles`, for one request. With `publicRoots`, Node's own authorities are trusted beside `ca`. */
export type RequestTls = TlsFiles & { publicRoots?: boolean };

/** Certificates are often renewed in place, so the files are read again this often. */
const REREAD_MS = 10_000;
const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----/g;

const loaded = new Map<string, { context: SecureContext; fingerprint: string; readAt: number }>();

/**
 * What connections with these files are made from. It is the same object until their content changes.
 *
 * @throws An `invalid_config` error that names the file, `owner` and the fix, unless the files were good earlier.
 */
export function secureContextOf(tls: RequestTls, owner: string): SecureContext {
  const id = JSON.stringify([tls.ca, tls.cert, tls.key, tls.publicRoots]);
  const last = loaded.get(id);
  if (last && Date.now() - last.readAt < REREAD_MS) return last.context;
  try {
    const pem = readFiles(tls, owner);
    const fingerprint = digest(pem);
    const context = fingerprint === last?.fingerprint ? last.context : contextOf(pem, owner);
    loaded.set(id, { context, fingerprint, readAt: Date.now() });
    return context;
  } catch (error) {
    // A renewal writes the certificate and the key one after the other.
    if (last) return last.context;
    throw error;
  }
}

function contextOf(pem: ReturnType<typeof readFiles>, owner: string): SecureContext {
  try {
    return createSecureContext(pem);
  } catch (error) {
    throw invalidConfig(`The tls files of ${owner} cannot be used: ${messageOf(error)}.`);
  }
}

function readFiles(tls: RequestTls, owner: string) {
  const mistake = (name: keyof TlsFiles, problem: string) =>
    invalidConfig(`tls.${name} of ${owner} is ${tls[name]}, which ${problem}.`);

  function read(name: keyof TlsFiles): string | undefined {
    const path = tls[name];
    if (path === undefined) return undefined;
    if (path.includes("-----BEGIN"))
      throw invalidConfig(`tls.${name} of ${owner} must be a file's path, not its text.`);
    try {
      return readFileSync(path, "utf8").replace(/^\uFEFF/, "");
    } catch (error) {
      const { code } = Object(error);
      throw mistake(name, code === "ENOENT" ? "does not exist. Correct the path" : `cannot be read (${code})`);
    }
  }

  function certificates(name: "ca" | "cert"): X509Certificate[] | undefined {
    const text = read(name);
    if (text === undefined) return undefined;
    const blocks = text.match(CERTIFICATE);
    if (!blocks) throw mistake(name, "holds no PEM certificate. Give a file with a BEGIN CERTIFICATE line");
    try {
      return blocks.map((block) => new X509Certificate(block));
    } catch {
      throw mistake(name, "holds a damaged certificate. Copy the file again");
    }
  }

  function privateKey() {
    const text = read("key");
    if (text === undefined) return undefined;
    if (/^(-----BEGIN |Proc-Type: 4,)ENCRYPTED/m.test(text)) {
      throw mistake("key", "is encrypted. Decrypt it with: openssl pkey -in FILE -out NEW_FILE");
    }
    try {
      return createPrivateKey(text);
    } catch {
      throw mistake("key", "holds no PEM private key. Give a file with a BEGIN PRIVATE KEY line");
    }
  }

  const [ca, chain, key] = [certificates("ca"), certificates("cert"), privateKey()];
  if (!chain !== !key) throw invalidConfig(`The tls of ${owner} needs both cert and key, or neither.`);
  if (key && !chain?.[0]?.checkPrivateKey(key)) throw mistake("key", `is not the key of ${tls.cert}`);
  return {
    ca: ca && [...ca.map(String), ...(tls.publicRoots ? rootCertificates : [])],
    cert: chain?.join(""),
    key: key?.export({ type: "pkcs8", format: "pem" }).toString(),
  };
}
