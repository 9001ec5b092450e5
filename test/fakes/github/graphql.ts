// The corner of GitHub's GraphQL schema that says who last edited a post. Any other field is a violation.
import { createRequire } from "node:module";
import { reaches } from "./call.ts";
import { time } from "./views.ts";
import { found, fullName, type Issue, liveIssues, type Post, same, type Token, type World } from "./world.ts";

const postFields = "id: ID!, body: String!, createdAt: String!, lastEditedAt: String, author: Actor, editor: Actor";
const source = `
  interface Node { id: ID! }
  interface Comment { ${postFields} }
  interface Actor { login: String! }
  type User implements Actor { login: String! }
  type Bot implements Actor { login: String! }
  type Issue implements Node & Comment { ${postFields}, number: Int!, title: String! }
  type PullRequest implements Node & Comment { ${postFields}, number: Int!, title: String! }
  type IssueComment implements Node & Comment { ${postFields} }
  union IssueOrPullRequest = Issue | PullRequest
  type Repository { issue(number: Int!): Issue, issueOrPullRequest(number: Int!): IssueOrPullRequest }
  type Query { repository(owner: String!, name: String!): Repository, node(id: ID!): Node }
`;
let schema;

// Here a bot's login has no suffix.
const actor = (login: string) => ({
  __typename: login.endsWith("[bot]") ? "Bot" : "User",
  login: login.replace("[bot]", ""),
});

const node = (post: Post, __typename: string, id: string) => ({
  ...post,
  __typename,
  id,
  author: actor(post.author),
  createdAt: time(post.createdAt),
  editor: post.lastEdit && actor(post.lastEdit.editor),
  lastEditedAt: time(post.lastEdit?.at),
});
const issueNode = (issue: Issue) =>
  issue.pull ? node(issue, "PullRequest", `PR_${issue.pull.id}`) : node(issue, "Issue", `I_${issue.id}`);

export function answerQuery(world: World, token: Token, { query, variables }: any, violate: (problem: string) => void) {
  // Loaded on first use, which most test files never reach.
  const { buildSchema, graphqlSync } = createRequire(import.meta.url)("graphql");
  schema ??= buildSchema(source);
  const repos = world.repos.filter((repo) => reaches(token, repo));
  const rootValue = {
    repository({ owner, name }) {
      const issues = liveIssues(found(repos.find((repo) => same(fullName(repo), `${owner}/${name}`))));
      return {
        issue: ({ number }) => issueNode(found(issues.find((issue) => issue.number === number && !issue.pull))),
        issueOrPullRequest: ({ number }) => issueNode(found(issues.find((issue) => issue.number === number))),
      };
    },
    node({ id }) {
      const nodes = repos
        .flatMap(liveIssues)
        .flatMap((issue) => [
          issueNode(issue),
          ...issue.comments.map((post) => node(post, "IssueComment", `IC_${post.id}`)),
        ]);
      return found(nodes.find((candidate) => candidate.id === id));
    },
  };
  const { data, errors } = graphqlSync({ schema, rootValue, source: query, variableValues: variables });
  if (!data) violate(errors.join("; "));
  return { data, errors: errors?.map(({ message, path }) => ({ message, path, type: path && "NOT_FOUND" })) };
}
