import { acceptContent } from "./content.ts";
import { type Channel, type Json, type Message, Refusal, TEAM_ID, type Workspace } from "./workspace.ts";

/** The Web API's methods. Each returns the fields of its answer, or throws a `Refusal`. */
export function webMethods(workspace: Workspace): Record<string, (args: Json) => Json> {
  const { bot } = workspace;

  function need(scope: string) {
    if (!workspace.scopes.includes(scope)) throw new Refusal("missing_scope", `the manifest lacks ${scope}`);
  }

  function visibleChannel(args: Json) {
    const channel = workspace.channels.get(args.channel);
    if (!channel || (channel.private && !channel.botIsMember)) throw new Refusal("channel_not_found");
    return channel;
  }

  function readableChannel(args: Json) {
    const channel = visibleChannel(args);
    need(channel.private ? "groups:history" : "channels:history");
    if (!channel.botIsMember) throw new Refusal("not_in_channel");
    return channel;
  }

  function writableChannel(args: Json, scope = "chat:write") {
    need(scope);
    const channel = visibleChannel(args);
    if (channel.archived) throw new Refusal("is_archived");
    if (!channel.botIsMember && !workspace.scopes.includes("chat:write.public")) throw new Refusal("not_in_channel");
    return channel;
  }

  function messageAt(channel: Channel, ts: string, error = "message_not_found") {
    const message = channel.messages.find((each) => each.ts === ts);
    if (!message) throw new Refusal(error);
    return message;
  }

  function ownMessage(args: Json, error: string) {
    const message = messageAt(writableChannel(args), args.ts);
    if (message.subtype === "tombstone") throw new Refusal("message_not_found");
    if (message.author !== bot) throw new Refusal(error, "the message is someone else's");
    return message;
  }

  /** A reply to a message that is gone lands in the channel itself. */
  function draft(args: Json) {
    const channel = writableChannel(args);
    const parent = channel.messages.find((each) => each.ts === args.thread_ts);
    return { channel, author: bot, threadTs: parent?.threadTs ?? parent?.ts, ...acceptContent(workspace, args) };
  }

  /** The cursor names a message, so that paging holds steady while more arrive. */
  function page(messages: Message[], args: Json, direction: 1 | -1, head?: Message) {
    const reaches = (gap: number) => gap > 0 || (gap === 0 && isTrue(args.inclusive));
    const from = args.cursor && Number(atob(args.cursor));
    const matching = messages
      .filter(({ ts }) => reaches(+ts - (args.oldest || 0)) && reaches((args.latest || Infinity) - +ts))
      .filter(({ ts }) => !from || (+ts - from) * direction >= 0)
      .sort((a, b) => (+a.ts - +b.ts) * direction);
    const limit = Math.min(Number(args.limit) || 100, 1000);
    const next = matching[limit];
    const shown = [...(head ? [head] : []), ...matching.slice(0, limit)];
    return {
      messages: shown.map((each) => workspace.toWire(each, isTrue(args.include_all_metadata))),
      has_more: Boolean(next),
      ...(next && { response_metadata: { next_cursor: btoa(next.ts) } }),
    };
  }

  return {
    "auth.test": () => ({
      url: `${workspace.origin}/`,
      team: "Home",
      team_id: TEAM_ID,
      user: bot.name,
      user_id: bot.id,
      bot_id: bot.botId,
      is_enterprise_install: false,
    }),

    "apps.connections.open": () => ({ url: `${workspace.origin.replace("http", "ws")}/link` }),

    "chat.postMessage"(args) {
      const subtype = args.thread_ts && isTrue(args.reply_broadcast) ? "thread_broadcast" : undefined;
      const message = workspace.post({ ...draft(args), subtype });
      return { channel: args.channel, ts: message.ts, message: workspace.toWire(message) };
    },

    "chat.postEphemeral"(args) {
      const visibleTo = workspace.users.get(args.user);
      if (!visibleTo) throw new Refusal("user_not_in_channel");
      return { message_ts: workspace.post({ ...draft(args), visibleTo }).ts };
    },

    "chat.update"(args) {
      const message = ownMessage(args, "cant_update_message");
      if (args.text?.length > 4000) throw new Refusal("msg_too_long", "text is over 4,000 characters");
      workspace.edit(message, acceptContent(workspace, args));
      return { channel: args.channel, ts: message.ts, text: message.text, message: workspace.toWire(message) };
    },

    "chat.delete"(args) {
      workspace.delete(ownMessage(args, "cant_delete_message"));
      return { channel: args.channel, ts: args.ts };
    },

    "chat.getPermalink"(args) {
      const { channel, ts, threadTs } = messageAt(visibleChannel(args), args.message_ts);
      const query = threadTs ? `?thread_ts=${threadTs}&cid=${channel.id}` : "";
      const permalink = `${workspace.origin}/archives/${channel.id}/p${ts.replace(".", "")}${query}`;
      return { channel: channel.id, permalink };
    },

    "conversations.info"(args) {
      const channel = visibleChannel(args);
      need(channel.private ? "groups:read" : "channels:read");
      return {
        channel: {
          id: channel.id,
          name: channel.name,
          is_channel: true,
          is_private: channel.private,
          is_archived: channel.archived,
          is_member: channel.botIsMember,
          is_shared: channel.shared,
          is_ext_shared: channel.shared,
          is_pending_ext_shared: false,
          context_team_id: TEAM_ID,
        },
      };
    },

    "conversations.history"(args) {
      const inChannel = (each: Message) => !each.threadTs || each.subtype === "thread_broadcast";
      return page(readableChannel(args).messages.filter(inChannel), args, -1);
    },

    /** The head of the thread opens every page, whatever `oldest` says. */
    "conversations.replies"(args) {
      const head = messageAt(readableChannel(args), args.ts, "thread_not_found");
      return page(workspace.repliesTo(head), args, 1, head);
    },

    "users.info"(args) {
      need("users:read");
      const user = workspace.users.get(args.user);
      if (!user) throw new Refusal("user_not_found");
      return {
        user: {
          id: user.id,
          team_id: user.teamId,
          name: user.name,
          real_name: user.name,
          profile: { display_name: user.name, real_name: user.name },
          deleted: false,
          is_bot: user.role === "bot",
          is_restricted: user.role.endsWith("guest"),
          is_ultra_restricted: user.role === "single-channel guest",
        },
      };
    },

    "reactions.add"(args) {
      const { reactions } = messageAt(writableChannel(args, "reactions:write"), args.timestamp);
      if (reactions.includes(args.name)) throw new Refusal("already_reacted");
      reactions.push(args.name);
      return {};
    },
  };
}

export function isTrue(argument: unknown) {
  return ["true", "1"].includes(String(argument));
}
