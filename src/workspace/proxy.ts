import { once } from "node:events";
import { createServer, request } from "node:http";
import { connect, type Socket } from "node:net";
import { pipeline } from "node:stream";

/**
 * Serves an HTTP proxy on a Unix socket while `use` runs. It reaches only `allowedHosts`:
 * each is `host`, for ports 80 and 443, or `host:port`.
 */
export async function withProxy<T>(socketPath: string, allowedHosts: string[], use: () => Promise<T>): Promise<T> {
  const allowed = allowedHosts
    .map((host) => host.trim().toLowerCase())
    .flatMap((host) => (/:\d+$/.test(host) ? [host] : [`${host}:80`, `${host}:443`]));

  function destination(address: string): { host: string; port: number; path: string } | undefined {
    if (!URL.canParse(address)) return undefined;
    const { protocol, hostname, port, pathname, search } = new URL(address);
    if (protocol !== "http:" || !allowed.includes(`${hostname}:${port || 80}`)) return undefined;
    return { host: hostname, port: Number(port || 80), path: pathname + search };
  }

  const server = createServer((incoming, response) => {
    const target = destination(incoming.url ?? "");
    if (!target) return void response.writeHead(403).end("The operator has not allowed this host.\n");
    const headers = { ...incoming.headers, host: new URL(incoming.url ?? "").host };
    const outgoing = request({ ...target, method: incoming.method, headers, agent: false }, (reply) => {
      pipeline(reply, response.writeHead(reply.statusCode ?? 502, reply.headers), () => {});
    });
    incoming.pipe(outgoing).on("error", () => response.destroy());
    response.on("close", () => outgoing.destroy());
  });
  server.on("connect", ({ url }, client: Socket, head) => {
    const target = destination(`http://${url}`);
    if (!target) return void client.end("HTTP/1.1 403 Host not allowed by the operator\r\n\r\n");
    const upstream = connect(target.port, target.host, () => client.write("HTTP/1.1 200 OK\r\n\r\n"));
    upstream.write(head);
    pipeline(client, upstream, client, () => {});
  });
  const clients = new Set<Socket>();
  server.on("connection", (client) => {
    clients.add(client.on("error", () => {}).on("close", () => clients.delete(client)));
  });
  server.maxConnections = 256;

  await once(server.listen(socketPath), "listening");
  return use().finally(() => {
    server.close();
    for (const client of clients) client.destroy();
  });
}
