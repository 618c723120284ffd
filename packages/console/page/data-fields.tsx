import { fieldsOf, json, visible } from "./format.js";

/** What is deeper or longer than this reads better as JSON, and is drawn sooner. */
const MAX_DEPTH = 4;
const MAX_CHARS = 50_000;

function Value({ value, depth }: { value: unknown; depth: number }) {
  if (typeof value === "string" && value) return <span class="text">{visible(value)}</span>;
  // A form's value has its empty fields as undefined.
  const entries = Object.entries(Array.isArray(value) ? value : fieldsOf(value)).filter(
    ([, each]) => each !== undefined,
  );
  if (entries.length === 0) return <code>{json(value)}</code>;
  if (depth === MAX_DEPTH) return <pre>{json(value)}</pre>;
  return Array.isArray(value) ? (
    <ol>
      {entries.map(([index, item]) => (
        <li key={index}>
          <Value value={item} depth={depth + 1} />
        </li>
      ))}
    </ol>
  ) : (
    <dl>
      {entries.map(([name, field]) => (
        <div key={name}>
          <dt>{visible(name)}</dt>
          <dd>
            <Value value={field} depth={depth + 1} />
          </dd>
        </div>
      ))}
    </dl>
  );
}

/** A data part, as fields and lists, with its JSON a click away. Its texts are never Markdown. */
export function DataFields({ data }: { data: unknown }) {
  const exact = json(data);
  if (exact.length > MAX_CHARS) return <pre>{exact}</pre>;
  return (
    <div class="data">
      <Value value={data} depth={0} />
      <details>
        <summary>JSON</summary>
        <pre>{exact}</pre>
      </details>
    </div>
  );
}
