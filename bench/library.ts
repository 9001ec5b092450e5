/** What the measured scripts use of Cord. It is built into `dist/` just as the command is. */
export { object, string } from "../node_modules/zod/index.js";
export { createEngine } from "../src/engine.ts";
export { createLog } from "../src/log.ts";
export { defaultSetup } from "../src/runtime/defaults.ts";
export { readSettings } from "../src/settings.ts";
export { isFinished } from "../src/tree/tree.ts";
export { openQuestions } from "../src/tree/view.ts";
export { Workspaces } from "../src/workspace/workspace.ts";
