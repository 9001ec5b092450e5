import { appRoutes } from "./app-routes.ts";
import type { Routes } from "./call.ts";
import { gitRoutes } from "./git-routes.ts";
import { issueRoutes } from "./issue-routes.ts";
import { projectRoutes } from "./project-routes.ts";

export const routes: Routes = { ...appRoutes, ...issueRoutes, ...gitRoutes, ...projectRoutes };
