import { marked } from "marked";
import { fullName, type Issue } from "./world.ts";

/** The people and teams that a Markdown body notifies: each `@name` outside code, links and HTML comments. */
export function mentions(markdown: string) {
  const text = marked
    .parse(markdown, { async: false })
    .replace(/<!--.*?-->|<(code|pre|a)\b.*?<\/\1>|<[^>]*>/gs, " ")
    .replace(/&#0*64;|&#x0*40;|&commat;/gi, "@");
  const names = [...text.matchAll(/(?<![\w`/])@([a-z\d][a-z\d-]*(?:\/[\w-]+)?)/gi)].map((match) => match[1]!);
  return [...new Set(names)];
}

/** An issue and its comments as plain text. */
export function render(issue: Issue) {
  const numbers = (issues: Issue[]) => issues.map(({ number }) => `#${number}`).join(", ");
  const facts = Object.entries({
    labels: issue.labels.join(", "),
    assignees: issue.assignees.join(", "),
    parent: numbers(issue.parent ? [issue.parent] : []),
    "sub-issues": numbers(issue.children),
    "blocked by": numbers(issue.blockedBy),
  });
  const state = issue.state === "closed" ? `closed: ${issue.stateReason}` : "open";
  return [
    `${fullName(issue.repo)}#${issue.number} [${state}] ${issue.title}`,
    ...facts.filter(([, value]) => value).map(([name, value]) => `${name}: ${value}`),
    ...[issue, ...issue.comments].map(({ author, body }) => `--- ${author}\n${body}`),
  ].join("\n");
}
