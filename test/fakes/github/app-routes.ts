import { createPublicKey, generateKeyPairSync, verify } from "node:crypto";
import { type Call, created, page, type Routes, reaches } from "./call.ts";
import * as view from "./views.ts";
import { APP, canWrite, found, invalid, memberOf, type Permissions, Refusal, type World } from "./world.ts";

let key: string | undefined;

export function privateKey() {
  key ??= generateKeyPairSync("rsa", { modulusLength: 2048 })
    .privateKey.export({ type: "pkcs1", format: "pem" })
    .toString();
  return key;
}

export function checkJwt(world: World, jwt: string) {
  const [header, claims = "", signature = ""] = jwt.split(".");
  const signed = Buffer.from(`${header}.${claims}`);
  if (!verify("RSA-SHA256", signed, createPublicKey(privateKey()), Buffer.from(signature, "base64url")))
    throw new Refusal(401, "A JSON web token could not be decoded");
  const { iss, iat, exp } = JSON.parse(Buffer.from(claims, "base64url").toString());
  if (![String(APP.id), APP.clientId].includes(String(iss))) throw new Refusal(401, "Integration not found");
  // Octokit signs with the system's time, which a test cannot move, so either clock will do.
  const current = (ms: number) => iat * 1000 <= ms && ms < exp * 1000 && exp * 1000 <= ms + 601_000;
  if (!current(Date.now()) && !current(world.now())) throw new Refusal(401, "The JSON web token has expired");
}

export const grants = (permissions: Permissions, name: string, level: string) =>
  [level, "write"].includes(permissions[name]!) || (name === "metadata" && level === "read");

const installed = (world: World) => world.installations.filter(({ removed }) => !removed);
const installationOf = ({ world, params }: Call) =>
  found(installed(world).find(({ id }) => id === params.installation_id));

function createToken(call: Call) {
  const { world, body } = call;
  const installation = installationOf(call);
  const permissions: Permissions = body.permissions ?? world.settings.permissions;
  if (Object.entries(permissions).some(([name, level]) => !grants(world.settings.permissions, name, level)))
    invalid("The permissions requested are not granted to this installation.");
  const repos = (body.repository_ids ?? body.repositories)?.map(
    (wanted) =>
      world.repos.find((repo) => repo.installation === installation && [repo.id, repo.name].includes(wanted)) ??
      invalid("There is at least one repository that does not exist or is not accessible to the parent installation."),
  );
  const token = `ghs_fake${world.nextId()}`;
  const expiresAt = world.now() + 3_600_000;
  world.tokens.set(token, { installation, permissions, repos, expiresAt });
  return created({
    token,
    expires_at: view.time(expiresAt),
    permissions,
    repository_selection: repos ? "selected" : "all",
  });
}

function permissionLevel({ world, repo, params: { username } }: Call) {
  const { role } = memberOf(repo, username);
  const permission = { maintain: "write", triage: "read" }[role] ?? role;
  const permissions = { admin: role === "admin", push: canWrite(repo, username), pull: role !== "none" };
  return { permission, role_name: role, user: { ...view.user(world, username), permissions } };
}

function convertManifest({ world }: Call) {
  const secrets = { pem: privateKey(), webhook_secret: APP.secret, client_secret: "fake-client-secret" };
  return created({ ...view.app(world), ...secrets });
}

function listRepositories(call: Call) {
  const repos = call.world.repos.filter((repo) => reaches(call.token, repo));
  return page(call, repos, (repo) => view.repository(call.world, repo), "repositories");
}

function listInstallations(call: Call) {
  return page(call, installed(call.world), (installation) => view.installation(call.world, installation));
}

export const appRoutes: Routes = {
  "apps/create-from-manifest": ["none", convertManifest],
  "apps/get-authenticated": ["jwt", ({ world }) => view.app(world)],
  "apps/list-installations": ["jwt", listInstallations],
  "apps/get-installation": ["jwt", (call) => view.installation(call.world, installationOf(call))],
  "apps/get-repo-installation": ["jwt", ({ world, repo }) => view.installation(world, repo.installation)],
  "apps/create-installation-access-token": ["jwt", createToken],
  "apps/list-repos-accessible-to-installation": ["metadata", listRepositories],
  "repos/get": ["metadata", ({ world, repo }) => view.repository(world, repo)],
  "repos/get-collaborator-permission-level": ["metadata", permissionLevel],
  "users/get-by-username": ["metadata", ({ world, params }) => view.user(world, params.username)],
};
