import { AsyncLocalStorage } from "node:async_hooks";
import type { Db } from "../store/schema.ts";

/** Throws if the job is no longer this server's. Otherwise it stays so until the transaction ends. */
export type Fence = (transaction: Db) => Promise<void>;

/** The fence of the job that is running this code, where another server could take that job over. */
export const currentFence: AsyncLocalStorage<Fence | undefined> = new AsyncLocalStorage();
