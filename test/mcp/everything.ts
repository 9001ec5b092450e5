import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import { json } from "node:stream/consumers";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { createServer as createEverything } from "@modelcontextprotocol/server-everything/dist/server/index.js";
import { onTestFinished } from "vitest";

export async function listen(handler: RequestListener) {
  const server = createServer(handler);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as any).port}/mcp`;
}

/** The reference server on loopback. Its own launcher would listen on every address. */
export async function overHttp() {
  const sessions = new Map<unknown, StreamableHTTPServerTransport>();
  const state = { sessions, down: false, calls: [] as string[], authorization: "" as unknown };
  const url = await listen(async (request, response) => {
    const id = request.headers["mcp-session-id"];
    if (state.down || (id && !sessions.has(id))) return void response.writeHead(state.down ? 503 : 404).end();
    const body: any = request.method === "POST" ? await json(request) : undefined;
    if (body?.method === "tools/call") state.calls.push(body.params.name);
    state.authorization = request.headers.authorization;
    let transport = sessions.get(id);
    if (!transport) {
      const fresh = randomUUID();
      transport = new StreamableHTTPServerTransport({ sessionIdGenerator: () => fresh });
      sessions.set(fresh, transport);
      await createEverything().server.connect(transport);
    }
    await transport.handleRequest(request, response, body);
  });
  return Object.assign(state, { url });
}
