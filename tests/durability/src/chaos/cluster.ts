import { execFile, execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { listen } from "../rig/listen.js";

const DEBIAN = "/usr/lib/postgresql";

/** Where one of Postgres's programs is: in BRADK_TEST_POSTGRES_BIN, where Debian puts it, or on the PATH. */
export function postgresProgram(name: string): string {
  const newest = existsSync(DEBIAN) && readdirSync(DEBIAN).sort((a, b) => Number(b) - Number(a))[0];
  return join(process.env.BRADK_TEST_POSTGRES_BIN ?? (newest ? join(DEBIAN, newest, "bin") : ""), name);
}

/** A Postgres cluster of our own, on loopback. It is the only one that we ever stop. */
export class Cluster {
  url = "";
  readonly #folder = mkdtempSync(join(tmpdir(), "bradk-chaos-"));
  /** Postgres refuses to run as root. */
  readonly #owner = process.getuid?.() === 0 ? { uid: idOfPostgres("-u"), gid: idOfPostgres("-g") } : undefined;
  #port = 0;

  async create(): Promise<this> {
    const [password, file] = [randomUUID(), join(this.#folder, "password")];
    writeFileSync(file, password);
    if (this.#owner) for (const path of [this.#folder, file]) chownSync(path, this.#owner.uid, this.#owner.gid);
    await this.#run(
      "initdb",
      "-U",
      "bradk",
      "-A",
      "scram-sha-256",
      "--pwfile",
      file,
      "-E",
      "UTF8",
      "--locale",
      "C",
      "--no-sync",
    );
    const probe = createServer();
    this.#port = await listen(probe);
    probe.close();
    this.url = `postgres://bradk:${password}@127.0.0.1:${this.#port}/postgres`;
    await this.start();
    return this;
  }

  async start(): Promise<void> {
    const settings = `-p ${this.#port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=`;
    await this.#run("pg_ctl", "-l", "log", "-o", settings, "-w", "start");
  }

  /** Stops it as a crash would, so that the next start has to recover. */
  async crash(): Promise<void> {
    await this.#run("pg_ctl", "-m", "immediate", "stop");
  }

  async remove(): Promise<void> {
    await this.crash().catch(() => {});
    rmSync(this.#folder, { recursive: true, force: true });
  }

  #run(program: string, ...args: string[]) {
    return promisify(execFile)(postgresProgram(program), ["-D", "data", ...args], {
      cwd: this.#folder,
      ...this.#owner,
    });
  }
}

const idOfPostgres = (which: string) => Number(execFileSync("id", [which, "postgres"], { encoding: "utf8" }));
