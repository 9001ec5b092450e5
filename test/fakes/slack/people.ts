import { acceptContent, buttonsOf, render } from "./content.ts";
import type { createDelivery } from "./delivery.ts";
import { isTrue } from "./methods.ts";
import {
  APP_ID,
  type Channel,
  type Json,
  type Message,
  Refusal,
  type Role,
  TEAM_ID,
  type User,
  type Workspace,
} from "./workspace.ts";

export interface Extras {
  /** "Also send to channel". */
  broadcast?: boolean;
  files?: { name: string; mimetype: string; content: string | Uint8Array }[];
}

export type Person = ReturnType<typeof createPerson>;

export function createPerson(
  workspace: Workspace,
  delivery: ReturnType<typeof createDelivery>,
  name: string,
  role: Role,
) {
  const user: User = {
    id: workspace.nextId("U"),
    name,
    role,
    teamId: role === "outsider" ? "T0OTHER" : TEAM_ID,
    botId: role === "bot" ? workspace.nextId("B") : undefined,
  };
  workspace.users.set(user.id, user);

  function upload({ name, mimetype, content }: NonNullable<Extras["files"]>[number]) {
    const id = workspace.nextId("F");
    const path = `/file/${id}/${encodeURIComponent(name)}`;
    const bytes = Buffer.from(content);
    workspace.files.set(path, { bytes, mimetype });
    const url = workspace.origin + path;
    return { id, name, mimetype, size: bytes.length, mode: "hosted", url_private: url, url_private_download: url };
  }

  function write(place: Channel | Message, typed: string, { broadcast, files }: Extras = {}) {
    const [channel, threadTs] = "ts" in place ? [place.channel, place.threadTs ?? place.ts] : [place];
    if (channel.archived) throw new Error(`Nobody can write in #${channel.name}: it is archived.`);
    if (role === "outsider" && !channel.shared) throw new Error(`An outsider cannot see #${channel.name}.`);
    const subtype = files ? "file_share" : broadcast ? "thread_broadcast" : undefined;
    const draft = { channel, author: user, threadTs, subtype, files: files?.map(upload) };
    return delivery.acknowledged(() => workspace.post({ ...draft, text: encode(workspace, typed) }));
  }

  function answer(channel: Channel, body: Json, source?: Message) {
    if (source && isTrue(body.delete_original)) return workspace.delete(source);
    const content = acceptContent(workspace, body);
    // As in Slack, the answer to a click replaces the clicked message unless it says otherwise.
    if (source && isTrue(body.replace_original ?? true)) return workspace.edit(source, content);
    const visibleTo = body.response_type === "in_channel" ? undefined : user;
    workspace.post({ channel, author: workspace.bot, visibleTo, threadTs: body.thread_ts, ...content });
  }

  function responseFields(channel: Channel, source?: Message) {
    const path = `/response_url/${workspace.nextId("R")}`;
    const respond = (body: Json) => answer(channel, body, source);
    workspace.responseUrls.set(path, { respond, usesLeft: 5, expiresAtMs: workspace.clock.now() + 30 * 60_000 });
    return { api_app_id: APP_ID, response_url: workspace.origin + path, trigger_id: workspace.nextId("trigger") };
  }

  return {
    ...user,
    say: (channel: Channel, typed: string, extras?: Extras) => write(channel, typed, extras),
    reply: (message: Message, typed: string, extras?: Extras) => write(message, typed, extras),
    mention: (place: Channel | Message, typed: string, extras?: Extras) => write(place, `@cord ${typed}`, extras),
    delete: (message: Message) => delivery.acknowledged(() => workspace.delete(message)),

    async command(channel: Channel, typed: string) {
      const [, command, text = ""] = typed.match(/^(\S+)\s*(.*)$/s)!;
      const declared = workspace.manifest.features.slash_commands.find((each: Json) => each.command === command);
      if (!declared || !workspace.scopes.includes("commands")) throw new Error(`The manifest has no ${command}.`);
      if (role === "outsider" || role === "bot") throw new Error(`Slack offers no commands to this ${role}.`);
      const payload = {
        command,
        text: declared.should_escape ? encode(workspace, text) : text,
        team_id: TEAM_ID,
        team_domain: "home",
        channel_id: channel.id,
        channel_name: channel.private ? "privategroup" : channel.name,
        user_id: user.id,
        user_name: name,
        is_enterprise_install: "false",
        ...responseFields(channel),
      };
      const ack = await delivery.attempt({ type: "slash_commands", payload, retryNum: 0 });
      try {
        if (ack.body?.text || ack.body?.blocks) answer(channel, ack.body);
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        workspace.violations.push(`acknowledgement: ${error.message}: ${error.violation}`);
      }
      return ack;
    },

    /** To click a button that an edit has since removed, pass a copy made earlier: `{ ...message }`. */
    async click(message: Message, label: string) {
      const { channel, ts, threadTs, visibleTo } = message;
      const button = buttonsOf(message).find(({ text }) => text.text === label);
      if (!button) throw new Error(`No [${label}] button on:\n${render(workspace, message)}`);
      if (visibleTo && visibleTo !== user) throw new Error(`Only ${visibleTo.name} sees that message.`);
      if (!workspace.manifest.settings.interactivity?.is_enabled) throw new Error("The manifest lacks interactivity.");
      const source = [...channel.messages, ...channel.ephemerals].find((each) => each.ts === ts) ?? message;
      const is_ephemeral = Boolean(visibleTo);
      const payload = {
        type: "block_actions",
        user: { id: user.id, username: name, name, team_id: user.teamId },
        team: { id: TEAM_ID, domain: "home" },
        channel: { id: channel.id, name: channel.private ? "privategroup" : channel.name },
        container: { type: "message", message_ts: ts, thread_ts: threadTs, channel_id: channel.id, is_ephemeral },
        message: is_ephemeral ? undefined : workspace.toWire(message),
        actions: [{ ...button, action_ts: workspace.nextTs() }],
        is_enterprise_install: false,
        ...responseFields(channel, source),
      };
      return delivery.attempt({ type: "interactive", payload, retryNum: 0 });
    },
  };
}

/** Turns what a person types into what the app receives. */
function encode(workspace: Workspace, typed: string) {
  const entities = (text: string) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  const idOf = (list: Map<string, User | Channel>, name: string) => [...list.values()].find((x) => x.name === name)?.id;
  const special = /(https?:\/\/[^\s<>|`]*[^\s<>|`.,?!)])|([\w.+-]+@[\w-]+\.[\w.]*\w)|(?<!\w)([@#])([\w-]+)|[&<>]/g;
  return typed.replace(special, (whole, url, email, sigil, name) => {
    if (url) return `<${entities(url)}>`;
    if (email) return `<mailto:${email}|${email}>`;
    if (!sigil) return entities(whole);
    if (/^@(here|channel|everyone)$/.test(whole)) return `<!${name}>`;
    const id = idOf(sigil === "@" ? workspace.users : workspace.channels, name);
    if (!id) return whole;
    return sigil === "@" ? `<@${id}>` : `<#${id}|${name}>`;
  });
}
