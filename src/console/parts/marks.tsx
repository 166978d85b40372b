import type { ComponentChildren, VNode } from "preact";
import { inWords, utc, visible } from "../format.js";
import { href } from "../route.js";

export type Tone = "good" | "bad" | "warn" | "plain";

const tones: Readonly<Record<string, Tone>> = {
  ...{ allow: "good", live: "good", active: "good", completed: "good" },
  ...{ refuse: "bad", revoked: "bad", rejected: "bad", failed: "bad", forced: "bad", indeterminate: "bad" },
  ...{ hold: "warn", expired: "warn", provisioning: "warn", terminating: "warn", maintenance: "warn" },
  ...{ pending: "warn", approved: "good", used: "good", denied: "bad" },
  ...{ needs_recovery: "bad", holds: "good", current: "good", disabled: "warn", no_standing_grant: "warn" },
};

/** A state or a verdict. Its colour only repeats what its word says. */
export function Badge({ word, tone = tones[word] ?? "plain" }: { word: string; tone?: Tone }): VNode {
  return <span class={`badge ${tone}`}>{inWords(word)}</span>;
}

const longId = /(\b[a-z]{3}_[a-z0-9]{24,}\b)/;

/** A sentence from the ledger. An id ends in random digits, so its end tells it apart; its title has it whole. */
export function Sentence({ text }: { text: string }): VNode {
  const shortened = (id: string): VNode => (
    <span class="id" title={id}>
      {id.slice(0, 4)}…{id.slice(-6)}
    </span>
  );
  const parts = visible(text).split(longId);
  return <span>{parts.map((part, at) => (at % 2 === 0 ? part : shortened(part)))}</span>;
}

export function Time({ at }: { at: string }): VNode {
  return (
    <time dateTime={at} title={at}>
      {utc(at)}
    </time>
  );
}

/** Opens one event, with what came just before it. */
export function EventLink({ position, children }: { position: number; children?: ComponentChildren }): VNode {
  return <a href={href("trace", { before: position + 1, open: position })}>{children ?? `@${position}`}</a>;
}

export function MomentLink({ position, at }: { position: number; at: string }): VNode {
  return (
    <EventLink position={position}>
      <Time at={at} />
    </EventLink>
  );
}

export function PrincipalLink({ principal }: { principal: string }): VNode {
  return (
    <a href={href("trace", { principal })}>
      <Sentence text={principal} />
    </a>
  );
}

/** Leads to what they received. */
export function PersonLink({ person }: { person: string }): VNode {
  return <a href={href("incident", { person })}>{person}</a>;
}

export function PeopleLinks({ people }: { people: readonly string[] }): VNode {
  return (
    <span class="links">
      {people.map((person) => (
        <PersonLink key={person} person={person} />
      ))}
    </span>
  );
}

export function ApprovalLink({ approval }: { approval: string }): VNode {
  return (
    <a href={href("approvals", { id: approval })}>
      <Sentence text={approval} />
    </a>
  );
}

export function RunLink({ grant, run }: { grant: string; run: string }): VNode {
  return <a href={href("delegation", { grant })}>{run}</a>;
}

export function ResourceLink({ kind = "secret", name }: { kind?: string; name: string }): VNode {
  const words = name.split(/(?<=[_.])/).map((word) => [word, <wbr key={word} />]);
  const lease = kind === "lease" ? name : /^lease:(.*)/.exec(name)?.[1];
  if (lease !== undefined) return <a href={href("secret", { lease })}>lease:{lease}</a>;
  return <a href={kind === "secret" ? href("secret", { name }) : href("trace", { capability: name })}>{words}</a>;
}

export function Tile({
  label,
  children,
  note,
}: {
  label: string;
  children: ComponentChildren;
  note?: ComponentChildren;
}): VNode {
  return (
    <div class="tile">
      <span>{label}</span>
      <b>{children ?? "–"}</b>
      {note && <small>{note}</small>}
    </div>
  );
}

/** Each class that a drawing uses, with what it means. */
export function Legend({ keys }: { keys: Readonly<Record<string, string>> }): VNode {
  return (
    <ul class="legend">
      {Object.entries(keys).map(([classes, meaning]) => (
        <li key={classes}>
          <i class={`swatch ${classes}`} /> {meaning}
        </li>
      ))}
    </ul>
  );
}
