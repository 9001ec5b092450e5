import { type Content, type Html, html } from "../web/html.ts";
import type { AppManifest } from "./manifests.ts";

function page(title: string, body: Content): Html {
  return html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title>
<style>
  :root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
  main { max-width: 38rem; margin: 3rem auto; padding: 0 1rem; overflow-wrap: anywhere }
  label, legend { font-weight: 600 }
  fieldset { border: 0; margin: 1rem 0; padding: 0 }
  input:not([type=radio]) { display: block; box-sizing: border-box; width: 100%; padding: .4rem; font: inherit }
  small { display: block; margin: .2rem 0 .8rem }
  button { padding: .5rem 1.2rem; font: inherit }
  [role=alert] { border-left: 4px solid #d33; padding-left: .8rem }
</style>
<main><h1>${title}</h1>${body}</main>
</html>`;
}

export function formPage(typed: Record<string, string | undefined>, asksForKey: boolean, problems: string[]): Html {
  const isProxy = typed.delivery === "proxy";
  const key = html`<label>Claude API key <input name="modelKey" type="password" autocomplete="off" required></label>
<small>Create one at platform.claude.com. Cord checks it with a free request, and saves it on this machine.</small>`;
  return page(
    "Set up Cord",
    html`<p>This creates a private GitHub App that belongs to you.</p>
${problems.map((problem) => html`<p role="alert">${problem}</p>`)}
<form method="post">
<label>Organisation <input name="organisation" value="${typed.organisation}"></label>
<small>Leave it empty for your personal account. The app can be installed only on its owner's repositories.</small>
<fieldset><legend>How does GitHub reach Cord?</legend>
<label><input type="radio" name="delivery" value="direct" ${!isProxy && "checked"}> At a public address</label>
<small>Your own domain or a tunnel that leads to Cord's port, such as https://cord.example.com.</small>
<label><input type="radio" name="delivery" value="proxy" ${isProxy && "checked"}> Through a proxy</label>
<small>For a trial on a laptop. Start a channel at <a href="https://smee.io" target="_blank">smee.io</a> and paste its
address. Its operator, and anyone who has that address, can read your issues and comments.</small>
<label>Address <input name="address" type="url" value="${typed.address}" required></label>
</fieldset>
${asksForKey && key}
<button>Next</button>
</form>`,
  );
}

export function reviewPage(action: string, manifest: AppManifest, webhookUrl: string): Html {
  const permissions = Object.entries(manifest.default_permissions);
  return page(
    "Create the app",
    html`<p>It will send webhooks to <code>${webhookUrl}</code>, and have these permissions:</p>
<ul>${permissions.map(([name, level]) => html`<li>${name.replaceAll("_", " ")}: ${level}</li>`)}</ul>
<p>GitHub asks for a name that no other app has, such as “Cord for Acme”, then sends you back here.</p>
<form method="post" action="${action}">
<input type="hidden" name="manifest" value="${JSON.stringify(manifest)}">
<button>Continue to GitHub</button>
</form>`,
  );
}

export function donePage(installUrl: string, file: string): Html {
  return page(
    "The app is created",
    html`<p>Its credentials are in <code>${file}</code>. Cord is starting in your terminal.</p>
<ol><li><a href="${installUrl}">Install the app</a> on a repository.</li>
<li>Open an issue there, and label it <code>cord</code>.</li></ol>`,
  );
}

export function problemPage(problem: string): Html {
  return page("Set-up cannot go on", html`<p role="alert">${problem}</p>`);
}
