import type { Tree } from "../tree/tree.ts";
import { cut } from "../tree/view.ts";
import { branchOf, type Delivery, type Progress, type Summary } from "./deliveries.ts";
import { safeLine } from "./safe-markdown.ts";
import type { View } from "./view.ts";
import { brief, paragraphs, taskTitle } from "./wording.ts";

const MAX_LIST_CHARS = 20_000;
const MAX_DIFF_CHARS = 30_000;
const CLOSING =
  /(?<![a-z\d])(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)(?=\W{1,20}?\S{0,200}?(?:#|gh-|\/issues\/|\/pull\/)\d)/gi;

export const MERGE_MESSAGE = "Merge Cord's changes with newer commits";
export const NEEDS_WRITE = "Approving these changes takes write access to this repository.";
export const NOTHING_TO_APPROVE = "No changes are waiting for approval.";
export const APPROVED_TOO_EARLY = "The changes are newer than that approval. Read their list, then approve again.";
export const FIXING_CI = "CI failed, so Cord is looking into it. It does this once: after that, ask with `/cord`.";
export const MOVED =
  "Other people have changed the pull request's branch. Your files are now the branch as it stands, so read a file again before you edit it.";

/** For text that may become a commit message, where code spans protect nothing. "Fixes issue #1" closes nothing. */
function closingNothing(text: string): string {
  return text.replace(CLOSING, "$& issue");
}

/** Square brackets go, because `[skip ci]` in a commit message would. */
function subject(text: string): string {
  const title = taskTitle({ goal: text }).replaceAll("[", "(").replaceAll("]", ")");
  return closingNothing(cut(title, 100));
}

export function pullTitle(tree: Tree): string {
  return subject(tree.root.goal);
}

export function commitMessage({ tree, home, posted }: View, { ending }: Delivery): string {
  const said = ending.text.replace(/^[\s#>-]+|\*\*/g, "");
  return `${posted.get("pull")?.ref && said ? subject(said) : pullTitle(tree)}\n\nFor #${home.issue.number}.`;
}

function list(items: string[]): string {
  let text = "";
  for (const [index, item] of items.entries()) {
    if (text.length > MAX_LIST_CHARS) return `${text}- and ${items.length - index} more`;
    text += `- ${item}\n`;
  }
  return text.trimEnd();
}

function fileList({ files }: Summary): string {
  return list(files.map(({ path, deleted }) => `${safeLine(path, 300)}${deleted ? " (deleted)" : ""}`));
}

function checkList({ checks }: Summary): string {
  const lines = (isFinal: boolean): string =>
    list(
      checks
        .filter((check) => check.isFinal === isFinal)
        .map(
          ({ node, command, exitCode }) =>
            `${exitCode === 0 ? "✓" : "✗"} ${safeLine(command, 300)} · exit code ${exitCode} · run by \`${node}\``,
        ),
    );
  const [final, earlier] = [lines(true), lines(false)];
  if (!final && !earlier) return "No checks were run.";
  return paragraphs(
    final ? `On the files as Cord committed them:\n\n${final}` : "No check was run on the final files.",
    earlier && `On earlier versions of the files:\n\n${earlier}`,
  );
}

export function pullBody({ home }: View, delivery: Delivery, isDraft: boolean): string {
  return closingNothing(
    paragraphs(
      `For #${home.issue.number}.`,
      !isDraft && "**This is not a draft only because the repository's plan has none.** Review it as you would one.",
      brief(delivery.ending.text),
      `### Files\n\n${fileList(delivery)}`,
      `### Checks\n\n${checkList(delivery)}`,
      "<sub>To ask for more, comment `/cord` and your request, or request changes in a review. Your own commits on this branch are kept.</sub>",
    ),
  );
}

function urlOf({ home }: View, path: string): string {
  return home.url.replace(/issues\/\d+$/, path);
}

/** What became of an ending's changes, if it had any. */
export function outcome(view: View, { deliveries, pull }: Progress, index: number): string | undefined {
  const endings = view.tree.root.endings ?? [];
  const delivery = deliveries.find((each) => each.index === index);
  if (!delivery) {
    const { state, head } = endings[index] ?? {};
    const before = endings.slice(0, index).findLast((ending) => ending.state === "complete");
    const isLater = deliveries.some((each) => each.index < index && each.state === "pushed");
    if (state === "complete")
      return pull?.ref && isLater ? `No files changed, so #${pull.ref.number} is as it was.` : undefined;
    return head && head !== before?.head
      ? "Its changes to files were not pushed. To carry on from them, write `/cord` and what to do."
      : undefined;
  }
  const { state, reason = "", commit = "", landing } = delivery;
  const link = `[${commit.slice(0, 7)}](${urlOf(view, `commit/${commit}`)})`;
  const branch = branchOf(view.tree);
  const onBranch = `The changes are on the branch \`${branch}\`, from which you can [open a pull request](${urlOf(view, `compare/${branch}?expand=1`)}).`;
  if (state === "replaced") return "These changes were not pushed, because later work replaced them.";
  if (state === "unapproved") return "**The changes need approval before Cord pushes them.**";
  if (state === "refused") {
    return `**The changes were not pushed:** ${safeLine(reason, 400)}\n\nCord still has them. Once that is put right, write \`/cord push again\`.`;
  }
  if (state === "conflict") {
    return `**The changes were not pushed,** because they conflict with commits that others added to the branch. They are in ${link}. Write \`/cord redo them\` to have them made on the branch as it now stands.`;
  }
  if (pull?.rejected && landing) {
    return `**GitHub would not open a pull request:** ${safeLine(pull.rejected, 400)}\n\n${onBranch}`;
  }
  if (!landing || !pull?.ref) return "Cord is pushing the changes.";
  const { number, isDraft } = pull.ref;
  if (landing.isAfterClose) return `**#${number} is no longer open.** ${onBranch}`;
  if (delivery === deliveries.find((each) => each.state === "pushed")) {
    return `**The changes are in ${isDraft ? "draft " : ""}pull request #${number}.**`;
  }
  return `**Added ${link} to #${number}${landing.how === "merged" ? ", merged with the commits that others had pushed" : ""}.**`;
}

export function update(view: View, progress: Progress, index: number): string {
  const { state, text = "" } = view.tree.root.endings?.[index] ?? {};
  const pushed = progress.deliveries.find((each) => each.index === index && each.state === "pushed");
  return paragraphs(
    state === "complete" ? brief(text) : `**Cord did not finish.** ${safeLine(text, 2000)}`,
    outcome(view, progress, index),
    pushed && checkList(pushed),
    `<sub>The whole conversation is on #${view.home.issue.number}.</sub>`,
  );
}

export function approval(delivery: Delivery): string {
  const leads: Partial<Record<Delivery["state"], string>> = {
    unapproved:
      "**Approval needed.** Someone in Slack started or steered this work, so Cord pushes nothing until someone with write access comments `/cord approve`. Pushing may run this repository's CI on the changes.",
    replaced: "_Later work has replaced these changes, so they no longer need approval._",
  };
  return paragraphs(
    leads[delivery.state] ?? "✅ **Approved.**",
    `### Files\n\n${fileList(delivery) || "Every earlier change is undone."}`,
    `### Checks\n\n${checkList(delivery)}`,
  );
}

export function approvalNotice({ home }: View, commentId: number): string {
  return `Changes to code wait until someone with write access approves them on GitHub: ${home.url}#issuecomment-${commentId}`;
}

export function pushedNotice(view: View, number: number, commit: string): string {
  return `Those changes were approved, and are commit ${commit.slice(0, 7)} of ${urlOf(view, `pull/${number}`)}`;
}

export function closedPull(issueNumber: number): string {
  return `This pull request is no longer open, so Cord did nothing. Reopen it, or follow up on #${issueNumber}.`;
}

export function failedRun(name: string, id: number): string {
  return `The workflow ${JSON.stringify(name)} failed on your pull request. Its run id is ${id}: read its log with read_ci_log. Fix the failure if your changes caused it, and otherwise say what did.`;
}

export function unpushed(diff: string): string {
  return `Your last changes conflicted with theirs, so they are not among your files. Make again those that are still wanted:\n\n${cut(diff, MAX_DIFF_CHARS)}`;
}
