import { addressOf, type FeedSettings, secretsNamedBy } from "../../../events/feeds.js";
import { tenantScope } from "../../../events/fields.js";
import { liveSecret } from "../../../projections/secrets.js";
import type { State } from "../../../projections/state.js";
import { contentHash } from "../../../stacks/content-hash.js";
import { tenantPath } from "../../../stacks/layout.js";
import type { Draft } from "../draft.js";
import { keysOf } from "./lists.js";
import type { PlannedChange } from "./shapes.js";

function feedInWords(settings: FeedSettings): string {
  const { format, types, authorization, signing_key, ca } = settings;
  const parts = [
    `${types?.join(", ") ?? "every event"} to ${addressOf(settings)} as ${format}`,
    authorization && `with the secret ${authorization} as its Authorization header`,
    signing_key && `signed with ${signing_key}`,
    ca && `trusting the CA ${contentHash(ca).slice(0, 8)}`,
  ];
  return parts.filter(Boolean).join(", ");
}

export function feedChanges({ before, after }: Draft): PlannedChange[] {
  return keysOf(before.access.feeds, after.access.feeds).flatMap((name): PlannedChange[] => {
    const [was, is] = [before.access.feeds.get(name), after.access.feeds.get(name)];
    if (is === undefined) {
      return [{ action: "remove_feed", name, text: `the feed ${name} ends, once it has delivered this apply` }];
    }
    const about = { name, secrets: secretsNamedBy(is).map((secret) => secret.name) };
    const text = `the feed ${name} sends ${feedInWords(is)}`;
    if (was === undefined) return [{ action: "add_feed", ...about, text }];
    if (feedInWords(was) === feedInWords(is)) return [];
    return [{ action: "change_feed", ...about, text: `${text} (was: ${feedInWords(was)})` }];
  });
}

export function unstoredFeedSecrets(state: State, { after }: Draft): string[] {
  return [...after.access.feeds].flatMap(([feed, settings]) =>
    secretsNamedBy(settings)
      .filter(({ name }) => liveSecret(state, name, tenantScope) === undefined)
      .map(
        ({ name }) =>
          `the feed ${feed} of ${tenantPath} waits for the secret ${name}, which nobody has stored; run: txco secrets set ${name}`,
      ),
  );
}
