import { type Post, Rejected } from "../runtime/mirror.ts";
import { approvalKey, branchOf, type Delivery, type Progress, type PullRef } from "./deliveries.ts";
import { placeOf } from "./home.ts";
import { commentPost } from "./posts.ts";
import * as wording from "./pull-wording.ts";
import { commitPost, pushPost } from "./push.ts";
import type { View } from "./view.ts";

/** Everything between a tree's changes and its pull request. Each step is listed once the one before is recorded. */
export function changePosts(view: View, progress: Progress): Post<unknown>[] {
  const { deliveries, pull } = progress;
  const pending = deliveries.find(({ state }) => state === "pending");
  const pushed = deliveries.findLast(({ state }) => state === "pushed");
  const posts: Post<unknown>[] = [];
  if (pending?.commit) posts.push(pushPost(view, pending.index, pending.commit, pull?.ref));
  else if (pending) posts.push(commitPost(view, pending));
  if (pushed) posts.push(pullPost(view, pushed));
  return posts;
}

/** What is said about the changes, apart from the line in the answer itself. */
export function changeComments(view: View, progress: Progress): Post<unknown>[] {
  return [...approvals(view, progress), ...updates(view, progress)];
}

function pullPost(view: View, delivery: Delivery): Post<PullRef> {
  const { repo, tree } = view;
  const { api, at } = repo;
  const head = branchOf(tree);
  const refOf = ({ id, number, draft }: { id: number; number: number; draft?: boolean }): PullRef => ({
    id,
    number,
    isDraft: draft === true,
  });

  async function open(base: string, draft: boolean): Promise<PullRef> {
    const text = { title: wording.pullTitle(tree), body: wording.pullBody(view, delivery, draft) };
    try {
      return refOf((await api.rest.pulls.create({ ...at, ...text, head, base, draft })).data);
    } catch (error) {
      if (!(error instanceof Rejected)) throw error;
      if (draft && /draft pull requests are not supported/i.test(error.message)) return open(base, false);
      // An earlier try has landed after all. An unknown outcome has it looked for.
      throw /already exists/i.test(error.message) ? new Error(error.message) : error;
    }
  }

  return {
    key: "pull",
    // It is never edited, since people edit it too. One that GitHub refused is tried again after each ending.
    content: tree.root.endings?.length,
    lookup: ({ number }) => placeOf(repo, number),
    create: async () => open((await api.rest.repos.get(at)).data.default_branch, true),
    async find() {
      const { data } = await api.rest.pulls.list({ ...at, head: `${at.owner}:${head}`, state: "all" });
      return data.map(refOf).reverse();
    },
  };
}

/** The request on the issue, and notices, which are what the tree's other surfaces can show. */
function approvals(view: View, { deliveries, pull }: Progress): Post<unknown>[] {
  const { app, tree, home, posted } = view;
  const notice = (key: string, text: string): Post<unknown> => ({
    key: `notice:${key}`,
    content: null,
    create: async () => (await app.runtime.submit(tree.id, { type: "notice", text }, `github:notice ${key}`)).status,
  });
  return deliveries.flatMap((delivery) => {
    const key = approvalKey(delivery.index);
    const { state, commit } = delivery;
    if (state !== "unapproved" && !posted.has(key)) return [];
    const asked = posted.get(key)?.ref;
    const number = state === "pushed" ? pull?.ref?.number : undefined;
    return [
      commentPost(view, home.issue.number, key, wording.approval(delivery), "urgent"),
      ...(asked ? [notice(key, wording.approvalNotice(view, asked.id))] : []),
      ...(number && commit ? [notice(`push:${delivery.index}`, wording.pushedNotice(view, number, commit))] : []),
    ];
  });
}

/** Answers go on the issue, so whoever is watching the pull request is told of each later one. */
function updates(view: View, progress: Progress): Post<unknown>[] {
  const { deliveries, pull } = progress;
  const first = deliveries.find(({ state }) => state === "pushed");
  const number = pull?.ref?.number;
  if (!first || number === undefined) return [];
  return (view.tree.root.endings ?? []).flatMap((_, index) => {
    const state = deliveries.find((each) => each.index === index)?.state;
    if (index <= first.index || state === "pending") return [];
    return commentPost(view, number, `update:${index}`, wording.update(view, progress, index));
  });
}
