import { useEffect, useRef, useState } from "preact/hooks";
import { contact, generation, RequestError, request } from "./request.js";

const RETRY_MS = 2000;

export interface Polled<Data> {
  data?: Data;
  error?: RequestError;
}

/**
 * Reads `path`, again every `everyMs` while the tab is in view, and at once after an action or when `version` changes.
 * Through an outage it keeps what it had, and tries again.
 */
export function usePolled<Data>(
  path: string | undefined,
  everyMs: (data: Data) => number | undefined = () => undefined,
  version?: unknown,
): Polled<Data> {
  const [result, setResult] = useState<Polled<Data> & { path?: string }>({});
  const interval = useRef(everyMs);
  interval.current = everyMs;
  useEffect(() => {
    if (path === undefined) return undefined;
    let timer: ReturnType<typeof setTimeout> | undefined;
    let left = false;
    const later = (ms: number | undefined) => {
      // Each refused credential is a line in the agent's audit log.
      if (ms === undefined || contact.peek() === "refused") return;
      timer = setTimeout(() => (document.hidden ? later(ms) : read()), ms);
    };
    const read = async () => {
      try {
        const data = await request<Data>(path);
        if (left) return;
        setResult({ path, data });
        later(interval.current(data));
      } catch (error) {
        if (left || !(error instanceof RequestError)) return;
        const passing = error.status === 0 || error.status === 429 || error.status >= 500;
        setResult((last) => ({ path, error, data: passing && last.path === path ? last.data : undefined }));
        later(passing ? RETRY_MS : undefined);
      }
    };
    void read();
    return () => {
      left = true;
      clearTimeout(timer);
    };
  }, [path, version, generation.value]);
  return result.path === path ? result : {};
}
