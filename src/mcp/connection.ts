import { homedir } from "node:os";
import { delimiter, isAbsolute } from "node:path";
import {
  type CallToolResult,
  Client,
  type Tool as ListedTool,
  ProtocolError,
  SdkError,
  SdkErrorCode,
  StreamableHTTPClientTransport,
  type Transport,
} from "@modelcontextprotocol/client";
import { getDefaultEnvironment, StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { cleanPlain } from "../text/clean.ts";
import type { Output } from "../tree/types.ts";
import { cut } from "../tree/view.ts";
import { type ServerConfig, secretsOf } from "./config.ts";
import { IDENTITY } from "./identity.ts";

const MAX_TEXT_CHARS = 50_000;

/**
 * A process starts away from any checkout, because launchers such as npx prefer the working directory's packages.
 * For the same reason it loses the folders that npm adds to PATH when it starts Cord.
 */
function transportFor({ url, headers, command = "", args, env, cwd = homedir() }: ServerConfig): Transport {
  if (url) return new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers, redirect: "error" } });
  const PATH = (getDefaultEnvironment().PATH ?? "")
    .split(delimiter)
    .filter((folder) => isAbsolute(folder) && !/node_modules[\\/]\.bin/.test(folder))
    .join(delimiter);
  return new StdioClientTransport({ command, args, env: { PATH, ...env }, cwd, stderr: "ignore" });
}

function textOf({ content, structuredContent }: CallToolResult): string {
  const parts = content.map((part) => {
    if (part.type === "text") return part.text;
    if (part.type === "resource_link") return `${part.name}: ${part.uri}`;
    if (part.type === "resource" && "text" in part.resource) return part.resource.text;
    return `[Left out: ${part.type} content.]`;
  });
  return parts.join("\n\n") || (JSON.stringify(structuredContent) ?? "");
}

/** One of the team's servers. It connects on first use, and again after the connection is lost. */
export class Connection {
  private current?: { client: Client; ready: Promise<void> };
  private readonly secrets: string[];
  private readonly timeout: number;

  constructor(
    private readonly name: string,
    private readonly config: ServerConfig,
  ) {
    this.secrets = secretsOf(config);
    this.timeout = config.timeoutSeconds * 1000;
  }

  /** Anything that the server says passes through here before a model or a log sees it. */
  clean(text: string): string {
    const hide = (part: string): string => this.secrets.reduce((rest, each) => rest.replaceAll(each, "[secret]"), part);
    // Twice, because both cutting a secret and cleaning one could otherwise let it through.
    return hide(cleanPlain(cut(hide(text), MAX_TEXT_CHARS)));
  }

  async list(): Promise<ListedTool[]> {
    return (await this.use((client) => client.listTools(undefined, { timeout: this.timeout }))).tools;
  }

  async call(name: string, input: Record<string, unknown>, signal: AbortSignal): Promise<Output> {
    let sent = false;
    try {
      const result = await this.use((client) => {
        sent = true;
        return client.callTool({ name, arguments: input }, { signal, timeout: this.timeout });
      }, signal);
      return { text: this.clean(textOf(result)), isError: result.isError };
    } catch (error) {
      signal.throwIfAborted();
      const outcome = sent
        ? "The call may or may not have taken effect. Check before you repeat it."
        : "The call was not sent. Try later, or carry on without it.";
      const cause = this.clean((error as Error).message);
      return { text: `The MCP server ${this.name} failed: ${cause}\n${outcome}`, isError: true };
    }
  }

  async close(): Promise<void> {
    await this.current?.client.close();
  }

  private async use<Result>(request: (client: Client) => Promise<Result>, signal?: AbortSignal): Promise<Result> {
    this.current ??= this.connect();
    const { client, ready } = this.current;
    await ready;
    try {
      return await request(client);
    } catch (error) {
      const slow = error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout;
      // An HTTP server that has restarted refuses the old session for ever.
      if (!slow && !signal?.aborted && !(error instanceof ProtocolError)) this.drop(client);
      throw error;
    }
  }

  private connect(): { client: Client; ready: Promise<void> } {
    const client = new Client(IDENTITY);
    client.onclose = () => {
      if (this.current?.client === client) this.current = undefined;
    };
    const ready = client.connect(transportFor(this.config), { timeout: this.timeout });
    ready.catch(() => this.drop(client));
    return { client, ready };
  }

  private drop(client: Client): void {
    client.onclose?.();
    client.close().catch(() => {});
  }
}
