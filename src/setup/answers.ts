import * as z from "zod";
import { WEBHOOK_PATH } from "../github/webhooks.ts";

const LOOPBACK = /^(localhost|127\.[\d.]+|0\.0\.0\.0|\[::1\])$/;

/** The set-up form. Each message stands alone above it. */
export const answersSchema = z
  .object({
    organisation: z
      .string()
      .trim()
      .regex(/^@?[\w-]{0,39}$/, "Give the organisation's name as it is in its GitHub address, such as acme.")
      .transform((name) => name.replace("@", ""))
      .default(""),
    delivery: z.enum(["direct", "proxy"], "Choose how GitHub reaches Cord."),
    address: z
      .url({ protocol: /^https?$/, error: "Give the whole address, beginning with https://." })
      .transform((text) => new URL(text))
      .refine((url) => !url.search && !url.hash, "Give the address without anything from ? or # on."),
    modelKey: z
      .string()
      .trim()
      .regex(/^[\w-]*$/, "That is not an API key. Paste the key alone.")
      .default(""),
  })
  .transform(({ delivery, address, ...answers }, context) => {
    if (delivery === "proxy") return { ...answers, webhookUrl: address.href, proxyUrl: address.href };
    if (LOOPBACK.test(address.hostname)) {
      context.addIssue("GitHub cannot reach that address. Give a public one, or use a proxy.");
    }
    if (address.hostname === "smee.io") context.addIssue("That is a proxy's address. Choose “Through a proxy”.");
    const base = address.href.replace(/\/$/, "");
    return { ...answers, webhookUrl: base.endsWith(WEBHOOK_PATH) ? base : base + WEBHOOK_PATH, proxyUrl: undefined };
  });

export type Answers = z.output<typeof answersSchema>;
