import type { DeployedStack } from "../../../commands/stacks/catalogue.js";
import type { Rule } from "../../../rules/index.js";
import { contentHash } from "../../../stacks/content-hash.js";
import type { DeclaredOrigin } from "../../../stacks/network/network-shape.js";
import type { World } from "./reach.js";
import type { PlannedChange } from "./shapes.js";

function originInWords({ origin, injection }: DeclaredOrigin): string[] {
  if (injection === undefined) return [`a tunnel to ${origin}`];
  const { secret, allow, ca, header, format, basic, encodedSlashes } = injection;
  // An origin may echo or store another header, so a change of it is a new route.
  const sent = `${header}: ${basic === undefined ? format : `Basic ${basic}:{}`}`;
  const form = `${sent === "authorization: Bearer {}" ? "" : `, as ${JSON.stringify(sent)}`}${encodedSlashes ? ", with encoded slashes" : ""}`;
  const trust = ca === undefined ? "" : `, trusting the CA ${contentHash(ca).slice(0, 8)}`;
  return allow.map((entry) => `${secret} added to ${entry} at ${origin}${form}${trust}`);
}

function ownSecretsInWords({ params, exec }: Rule): string[] {
  // The rest of an address may hold a password.
  const origin = /^https?:/i.test(exec?.target ?? "") ? URL.parse(exec?.target ?? "")?.origin : "a command";
  return params.flatMap(({ key, literal }) => {
    if (!/^secrets(\.|$)/.test(key) || /^secrets\.\w+\..+\.(format|optional)$/.test(key)) return [];
    const isNamed = /^secrets\.\w+\..+\.secret$/.test(key) && typeof literal === "string";
    return `${isNamed ? literal : "any secret that it chooses"} to ${origin ?? "an address"}`;
  });
}

/** Ops by which a rule gives access that no file declares. */
const givingOps: ReadonlyMap<string, string> = new Map([
  ["txco://delegate/mint", "run grants for its stack's principals"],
  ["txco://grant/put", "standing grants"],
]);

/** Each way in which a stack's files send a secret or its work's traffic somewhere, or give access by a rule. */
function routesOf(stack: DeployedStack | undefined): Map<string, Record<"add_route" | "remove_route", string>> {
  const route = (subject: string, [now, never]: [string, string], object: string) =>
    [
      `${subject} ${object}`,
      { add_route: `${subject} ${now} ${object}`, remove_route: `${subject} ${never} ${object}` },
    ] as const;
  const ofSandboxes = [...(stack?.sandboxes.values() ?? [])].flatMap(({ name, network = [] }) =>
    network
      .flatMap(originInWords)
      .map((each) => route(`the sandbox ${name} of ${stack?.name}`, ["gets", "no longer gets"], each)),
  );
  const ofRules = (stack?.scopes ?? [])
    .flatMap(({ rules }) => rules)
    .flatMap((rule) => {
      const subject = `the rule ${stack?.name}/${rule.file}`;
      const given = givingOps.get(rule.exec?.target ?? "");
      return given === undefined
        ? ownSecretsInWords(rule).map((each) => route(subject, ["gives, with no grant,", "no longer gives"], each))
        : [route(subject, ["makes", "no longer makes"], given)];
    });
  return new Map([...ofSandboxes, ...ofRules]);
}

/** A secret can be sent somewhere new while every grant stays as it is. */
export function routeChanges(before: World, after: World, stack: string): PlannedChange[] {
  const [was, is] = [routesOf(before.catalogue.stack(stack)), routesOf(after.catalogue.stack(stack))];
  return (
    [
      ["add_route", is, was],
      ["remove_route", was, is],
    ] as const
  ).flatMap(([action, having, lacking]) =>
    [...having].flatMap(([key, texts]) => (lacking.has(key) ? [] : { action, stack, text: texts[action] })),
  );
}
