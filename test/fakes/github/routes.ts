import { appRoutes } from "./app-routes.ts";
import type { Routes } from "./call.ts";
import { issueRoutes } from "./issue-routes.ts";

export const routes: Routes = { ...appRoutes, ...issueRoutes };
