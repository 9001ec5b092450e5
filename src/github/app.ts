import { Probot, ProbotOctokit } from "probot";
import type { Clock } from "../runtime/clock.ts";
import type { Defaults } from "../runtime/defaults.ts";
import { SettingsError } from "../runtime/env.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { Slots } from "../runtime/slots.ts";
import type { Services } from "../runtime/surface.ts";
import { Refusal } from "../tree/draft.ts";
import { type HttpError, Installation, type Repo, type RepoRef } from "./client.ts";
import type { GitHubSettings } from "./settings.ts";

const REQUEST_TIMEOUT_MS = 30_000;
/** Starting a tree makes up to ten requests together, and GitHub allows an installation 100. */
const EVENTS_AT_ONCE = 8;
const NAMES = "github/names";

/** The GitHub App: who Cord is there, and its way into each repository. */
export class App {
  readonly runtime: Runtime;
  readonly defaults: Defaults;
  readonly changesOf: Services["changesOf"];
  readonly probot: Probot;
  readonly fetch: typeof fetch;
  private readonly installations: Map<number, Installation> = new Map();
  private readonly slots: Map<number, Slots> = new Map();
  private login?: string;

  constructor(
    { runtime, defaults, changesOf, fetch = globalThis.fetch }: Services,
    readonly settings: GitHubSettings,
  ) {
    this.runtime = runtime;
    this.defaults = defaults;
    this.changesOf = changesOf;
    this.fetch = withTimeout(fetch, runtime.clock);
    // Probot's own retries would resend a POST whose outcome is unknown, and its throttle would hold a worker.
    const Octokit = ProbotOctokit.defaults((options: object) => ({
      ...options,
      retry: { enabled: false },
      throttle: { enabled: false },
    }));
    this.probot = new Probot({ ...settings, Octokit, log: runtime.log, request: { fetch: this.fetch } });
  }

  /** Wrong credentials stop start-up. An outage at GitHub does not. */
  async checkCredentials(): Promise<void> {
    await this.botLogin().catch((error: HttpError) => {
      if (error.status === 401 || /integration not found/i.test(error.message)) {
        throw new SettingsError(
          "GitHub does not accept this APP_ID with this PRIVATE_KEY. Take both from the same GitHub App's settings page.",
        );
      }
      this.runtime.log.warn({ err: error }, "Could not check APP_ID and PRIVATE_KEY with GitHub");
    });
  }

  async botLogin(): Promise<string> {
    this.login ??= `${(await (await this.probot.auth()).rest.apps.getAuthenticated()).data?.slug}[bot]`;
    return this.login;
  }

  installation(id: number): Installation {
    const installation =
      this.installations.get(id) ??
      new Installation(id, this.runtime, { baseUrl: this.settings.baseUrl, fetch: this.fetch }, async () => {
        const { apps } = (await this.probot.auth()).rest;
        return (await apps.createInstallationAccessToken({ installation_id: id })).data.token;
      });
    this.installations.set(id, installation);
    return installation;
  }

  eventSlots(installation: number): Slots {
    const slots = this.slots.get(installation) ?? new Slots(EVENTS_AT_ONCE);
    this.slots.set(installation, slots);
    return slots;
  }

  repo(ref: RepoRef, signal?: AbortSignal): Repo {
    const [owner = "", repo = ""] = ref.name.split("/");
    return { ...ref, at: { owner, repo }, api: this.installation(ref.installation).client(signal, ref.id) };
  }

  /** For a reference that was saved some time ago: the repository may have been renamed, or the app reinstalled. */
  async currentRepo(saved: RepoRef, signal?: AbortSignal): Promise<Repo> {
    return this.repo((await this.runtime.records.get<RepoRef>(NAMES, String(saved.id))) ?? saved, signal);
  }

  async remember(ref: RepoRef): Promise<void> {
    const known = await this.runtime.records.get<RepoRef>(NAMES, String(ref.id));
    if (known?.name === ref.name && known.installation === ref.installation) return;
    await this.runtime.records.set(NAMES, String(ref.id), ref);
  }

  async repoNamed(name: string): Promise<Repo> {
    const [owner = "", repo = ""] = name.split("/");
    const { apps } = (await this.probot.auth()).rest;
    const { data: installation } = await apps.getRepoInstallation({ owner, repo }).catch((error: HttpError) => {
      if (error.status !== 404) throw error;
      throw new Refusal(`Cord's GitHub App is not installed on ${name}. Install it there, or check the name.`);
    });
    const { data } = await this.installation(installation.id).client().rest.repos.get({ owner, repo });
    return this.repo(refOf(data, installation.id));
  }
}

export function refOf(repository: { id: number; full_name: string; private: boolean }, installation: number): RepoRef {
  return { id: repository.id, name: repository.full_name, private: repository.private, installation };
}

/** A repository without its client, to be saved. */
export function savedRef({ id, name, private: isPrivate, installation }: RepoRef): RepoRef {
  return { id, name, private: isPrivate, installation };
}

function withTimeout(send: typeof fetch, clock: Clock): typeof fetch {
  return (url, init) => {
    const timeout = new AbortController();
    const cancel = clock.after(REQUEST_TIMEOUT_MS, () => timeout.abort(new Error("GitHub did not answer in time.")));
    const signal = init?.signal ? AbortSignal.any([init.signal, timeout.signal]) : timeout.signal;
    return send(url, { ...init, signal }).finally(cancel);
  };
}
