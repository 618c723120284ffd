/** The report as a Mustache template. It has no script, and its policy lets nothing be loaded. */
export const PAGE = `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>bradk eval: {{file}}</title>
<style>
:root { color-scheme: light dark; --bar: #2563b8; --line: #d9dde3; --dim: #59616d; --pass: #17703a; --fail: #b42318; --error: #8a5a00; }
@media (prefers-color-scheme: dark) {
  :root { --bar: #6ea8fe; --line: #383e47; --dim: #a3abb7; --pass: #5fd08a; --fail: #ff8d85; --error: #e8b84f; }
}
body { font: 15px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1.5rem; margin-bottom: 0; }
h2 { font-size: 1.15rem; margin-top: 2rem; }
.note, dt { color: var(--dim); }
.charts { display: grid; gap: 1rem; grid-template-columns: repeat(auto-fit, minmax(min(22rem, 100%), 1fr)); }
figure { margin: 0; padding: 1rem; border: 1px solid var(--line); border-radius: 8px; }
figcaption { font-weight: 600; }
figure p { display: flex; justify-content: space-between; gap: 1rem; margin: .6rem 0 .15rem; }
figure b { white-space: nowrap; font-variant-numeric: tabular-nums; }
svg { display: block; width: 100%; height: 12px; background: var(--line); fill: var(--bar); border-radius: 3px; }
.wide { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; overflow-wrap: normal; }
th, td { text-align: left; padding: .35rem 1rem .35rem 0; border-bottom: 1px solid var(--line); }
details { padding: .35rem 0; border-bottom: 1px solid var(--line); }
dl { display: grid; grid-template-columns: 7rem 1fr; gap: .25rem 1rem; }
dd { margin: 0; white-space: pre-wrap; }
.pass { color: var(--pass); } .fail { color: var(--fail); } .error { color: var(--error); }
</style>
</head>
<body>
<h1>{{file}}</h1>
<p class="note">{{pass}} passed, {{fail}} failed, {{error}} could not be checked. Written at {{date}}.</p>
{{#sections}}
<h2>{{heading}}</h2>
<p class="note">{{note}}</p>
<div class="charts">
{{#charts}}
<figure>
<figcaption>{{title}}</figcaption>
{{#bars}}
<p><span>{{label}}</span> <b>{{text}}</b></p>
<svg aria-hidden="true"><rect width="{{percent}}%" height="12"/></svg>
{{/bars}}
</figure>
{{/charts}}
</div>
{{/sections}}
<h2>Cases</h2>
<div class="wide">
<table>
<tr><th scope="col">Case</th>{{#models}}<th scope="col">{{.}}</th>{{/models}}</tr>
{{#cases}}
<tr><th scope="row">{{name}}</th>{{#cells}}<td class="{{verdict}}">{{text}}</td>{{/cells}}</tr>
{{/cases}}
</table>
</div>
<h2>Runs</h2>
{{#runs}}
<details{{#isOpen}} open{{/isOpen}}>
<summary><b class="{{verdict}}">{{verdict}}</b> {{title}}</summary>
<dl>
{{#lines}}
<dt>{{label}}</dt><dd>{{text}}</dd>
{{/lines}}
</dl>
</details>
{{/runs}}
</body>
</html>
`;
