import { createRequire } from "node:module";

const { name, version } = createRequire(import.meta.url)("../../package.json");

/** How Cord introduces itself, as a client and as a server. */
export const IDENTITY: { name: string; version: string } = { name, version };
