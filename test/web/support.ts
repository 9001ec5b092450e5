import { once } from "node:events";
import { createServer } from "node:http";
import { onTestFinished } from "vitest";
import { loopbackOnly, serveInspector } from "../../src/web/inspector.ts";

export async function startInspector(runtime: any, guard = loopbackOnly as any) {
  const server = createServer(async (request, response) => {
    if (!(await serveInspector(runtime, guard, request, response))) response.writeHead(404).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close().closeAllConnections();
  });
  return `http://127.0.0.1:${(server.address() as any).port}/ui`;
}
