import DOMPurify from "dompurify";
import { Marked } from "marked";
import { useLayoutEffect, useRef } from "preact/hooks";

const marked = new Marked({
  breaks: true,
  // With no HTML tokens, a tag is text like any other, and is shown as it was written.
  tokenizer: { html: () => undefined, tag: () => undefined },
  renderer: {
    // Loading an image would tell its server what the agent put in the address.
    image({ href, text, raw }) {
      const label = `Image: ${text || href}`;
      return this.link({ type: "link", raw, href, text: label, tokens: [{ type: "text", raw, text: label }] });
    },
    checkbox: ({ checked }) => (checked ? "☑ " : "☐ "),
  },
});

const ALLOWED = {
  ALLOWED_TAGS:
    "p br hr h1 h2 h3 h4 h5 h6 strong em del code pre blockquote ul ol li a table thead tbody tr th td".split(" "),
  ALLOWED_ATTR: ["href", "align", "start"],
  ADD_URI_SAFE_ATTR: ["align", "start"],
  ALLOWED_URI_REGEXP: /^(https?:\/\/|mailto:)/i,
};

function fragmentOf(text: string): Node {
  try {
    const fragment = DOMPurify.sanitize(marked.parse(text, { async: false }), {
      ...ALLOWED,
      RETURN_DOM_FRAGMENT: true,
    });
    if (!fragment) return new Text(text);
    for (const link of fragment.querySelectorAll("a"))
      Object.assign(link, { target: "_blank", rel: "noreferrer", title: link.href });
    return fragment;
  } catch {
    // Nesting that is too deep for the parser.
    return new Text(text);
  }
}

/** An agent's text. It is parsed as Markdown without HTML, and the result is sanitised as well. */
export function Markdown({ text }: { text: string }) {
  const element = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => element.current?.replaceChildren(fragmentOf(text)), [text]);
  return <div class="markdown" ref={element} />;
}
