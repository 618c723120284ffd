import { extname } from "node:path";
import { pageFiles } from "./page-files.js";

/** One file of the page, ready to be sent. */
export interface PageFile {
  /** Its type, its content security policy and the like. */
  headers: Record<string, string>;
  body: string;
}

/** The page's files. None holds any data, so they need no credential. */
export interface Page {
  /** The document. The console's belongs at `bradk/console`, and the playground's at the root. */
  document: PageFile;
  /** What the document loads from `bradk/console/NAME`, by name. */
  assets: Map<string, PageFile>;
}

const HEADERS = {
  "content-security-policy": [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types dompurify",
  ].join("; "),
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "same-origin",
  "x-content-type-options": "nosniff",
  "x-dns-prefetch-control": "off",
  "cache-control": "no-store",
};

const TYPES: Record<string, string> = {
  ".html": "text/html",
  ".js": "text/javascript",
  ".css": "text/css",
  ".svg": "image/svg+xml",
  ".txt": "text/plain",
};

/**
 * Loads the console, or the playground, which is the console with a chat. `console: true` and `bradk dev` call this.
 *
 * @example
 * const { document } = await loadPage("console");
 * response.writeHead(200, document.headers).end(document.body);
 */
export async function loadPage(kind: "console" | "playground"): Promise<Page> {
  const files = await pageFiles();
  const fileOf = (name: string): PageFile => {
    const body = files.get(name);
    if (body === undefined) throw new Error(`@bradk/console has no ${name}.`);
    return { headers: { ...HEADERS, "content-type": `${TYPES[extname(name)]}; charset=utf-8` }, body };
  };
  const assets = [`${kind}.js`, "styles.css", "icon.svg", "licences.txt"];
  return { document: fileOf(`${kind}.html`), assets: new Map(assets.map((name) => [name, fileOf(name)])) };
}
