/** Fetches the page again each second and changes only what differs, so focus, scroll and open sections stay. */
export const LIVE_SCRIPT = `
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName || !old.attributes) return old.replaceWith(fresh);
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") continue;
    if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
    else old.removeAttribute(name);
  }
  const [olds, news] = [[...old.childNodes], [...fresh.childNodes]];
  news.forEach((child, at) => (olds[at] ? patch(olds[at], child) : old.append(child)));
  for (const child of olds.slice(news.length)) child.remove();
}

let etag = "";
async function refresh() {
  const response = await fetch(location.origin + location.pathname + location.search, { headers: { "if-none-match": etag } });
  if (response.status === 304) return;
  if (!response.ok) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  const focused = document.activeElement.id;
  patch(document.querySelector("main"), fresh.querySelector("main"));
  document.getElementById(focused)?.focus({ preventScroll: true });
  etag = response.headers.get("etag");
}

const [live, connection] = ["live", "connection"].map((id) => document.getElementById(id));
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, 1000));
  if (document.hidden || !live.checked) continue;
  const status = await refresh().then(() => "", () => "Cannot refresh. Trying again.");
  if (connection.textContent !== status) connection.textContent = status;
}
`;

export const STYLE = `
:root {
  color-scheme: light dark;
  --page: light-dark(#fff, #12151a); --panel: light-dark(#f5f6f8, #1b2028); --line: light-dark(#d8dce2, #333b47);
  --text: light-dark(#1c2128, #e3e7ed); --quiet: light-dark(#5b6572, #9aa5b3); --link: light-dark(#0b5cc4, #7ab4ff);
  --work: light-dark(#6f96cc, #5580bb); --critical: light-dark(#c2500a, #f59a4e);
}
.pending, .cancelled { --state: var(--quiet) }
.active { --state: var(--link) }
.waiting, .paused { --state: light-dark(#855d00, #e3c05a) }
.complete { --state: light-dark(#17753a, #62cf87) }
.failed { --state: light-dark(#c1222c, #ff8a8a) }
* { box-sizing: border-box }
html { scroll-padding: 4rem }
body { max-width: 76rem; margin: auto; padding: 0 1.25rem 3rem; background: var(--page); color: var(--text); font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere }
header { display: flex; gap: 1rem; padding: .75rem 0; border-bottom: 1px solid var(--line); color: var(--quiet) }
header nav { flex: 1 }
a { color: var(--link); text-decoration: none }
a:hover { text-decoration: underline }
a[aria-current=page] { color: var(--text); font-weight: 700 }
:focus-visible { outline: 2px solid var(--link); outline-offset: 1px }
h1 { margin: 1.25rem 0 .75rem; font-size: 1.4rem; line-height: 1.3 }
h2 { margin: 1.75rem 0 .4rem; font-size: 1.05rem }
h3, h4 { margin: .5rem 0 .25rem; font-size: .95rem }
h4 { font-size: .85rem; font-weight: 400 }
.quiet, dt, thead th, .key { color: var(--quiet); font-size: .82rem; font-weight: 400 }
dl { display: flex; flex-wrap: wrap; gap: .5rem 2rem; margin: 0 0 1rem }
dd { margin: 0 }
pre, .graph, .notice { margin: .25rem 0; border: 1px solid var(--line); border-radius: 6px; background: var(--panel) }
pre, .notice { padding: .5rem .75rem; white-space: pre-wrap }
pre, code { font: 13px/1.5 ui-monospace, monospace }
img { max-width: min(100%, 30rem) }
summary { width: fit-content; padding: .15rem 0; cursor: pointer }
details details, details article { margin-left: 1rem }
article { margin: 1rem 0; padding-left: .9rem; border-left: 3px solid var(--line) }
article.reply { border-color: var(--work) }
.state { color: var(--state); white-space: nowrap }
.state::before { content: "● " / "" }
.path { margin: 0 0 .4rem; font-size: .9rem }
.wide { overflow-x: auto }
table { width: 100%; min-width: 44rem; border-collapse: collapse; font-size: .9rem }
th, td { padding: .25rem .5rem; border-bottom: 1px solid var(--line); font-weight: 400; text-align: left }
td, thead th { white-space: nowrap }
tbody tr:hover, tbody tr:focus-within { background: var(--panel) }
.number { text-align: right; font-variant-numeric: tabular-nums }
.trees :is(th, td) { padding-block: .5rem }
.timeline { table-layout: fixed }
.timeline thead th { width: 6.5rem }
.timeline thead th:nth-child(1) { width: 28% }
.timeline thead th:nth-child(2) { width: 7rem }
.timeline thead th:nth-child(3) { width: auto }
.timeline tbody th { overflow: hidden; text-overflow: ellipsis; white-space: nowrap }
${[1, 2, 3, 4, 5].map((depth) => `.depth-${depth} { padding-left: ${depth + 0.5}rem }`).join("\n")}
.bars { display: block; width: 100%; height: 14px }
.bars rect { height: 12px; y: 1px; rx: 2px; fill: var(--bar) }
.bars .life { height: 2px; y: 6px; fill: var(--line) }
.work, .question { --bar: var(--work) }
.critical, .mark { --bar: var(--critical) }
.mark { float: left; color: var(--bar) }
.shortened { --bar: var(--quiet) }
.bars :is(.question, .shortened) { fill: var(--page); stroke: var(--bar); stroke-width: 1.5 }
.bars .shortened { stroke-dasharray: 2 2 }
.key { display: flex; flex-wrap: wrap; gap: 0 1.25rem; margin: 0 0 .5rem }
.key span::before { content: ""; display: inline-block; width: 1.4rem; height: .5rem; margin-right: .4rem; border: 1.5px solid var(--bar); border-radius: 2px }
.key :is(.work, .critical)::before { background: var(--bar) }
.key .shortened::before { border-style: dotted }
.key .outlined::before { border: 2px solid var(--critical) }
.key :is(.created, .needs)::before { height: .2rem; border: 0; border-top: 2px solid var(--quiet) }
.key .created::before { border-top-style: dotted }
.graph { max-height: 26rem; overflow: auto }
.graph > svg { display: block }
.graph g > path { fill: none; stroke: var(--quiet); stroke-width: 1.4 }
.graph .created { stroke-dasharray: 2 3 }
.graph .needs { marker-end: url(#arrow) }
.graph marker { fill: var(--quiet) }
.graph rect { fill: var(--page); stroke: var(--line) }
.graph .critical rect { stroke: var(--critical); stroke-width: 2 }
.graph text { fill: var(--text); font-size: 13px }
.graph .small { fill: var(--quiet); font-size: 11.5px }
.graph tspan { fill: var(--state) }
`;
