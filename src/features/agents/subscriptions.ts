import * as z from "zod";
import { openControlsOf } from "../../commands/agents/endings.js";
import { unreadOf } from "../../commands/agents/messages.js";
import { actingMember, namesHeld } from "../../commands/agents/seats.js";
import { watchedSpawn } from "../../commands/agents/spawns.js";
import { type Decider, isDeclined, refuse, reply } from "../../commands/decision.js";
import { controlRequest, controlState } from "../../events/agents/controls.js";
import { storedName } from "../../events/agents/teams.js";
import { idOf } from "../../events/names.js";
import { Refused } from "../../ledger/errors.js";
import { type Control, isOpen } from "../../projections/agents/controls.js";
import type { Message } from "../../projections/agents/messages.js";
import type { Spawn } from "../../projections/agents/spawns.js";
import type { OpContext } from "../../runtime/op.js";
import { noParams } from "../../runtime/shapes.js";
import type { TeamNews } from "./team-news.js";
import * as views from "./views.js";

/** Each round also shows the caller that the connection lives. */
const quietRoundMs = 10_000;
/** While a control is open, a claim may lapse with no commit to say so. */
const openControlRoundMs = 500;

/** An answer that goes on: a line of JSON for each round. Only seats follow subscriptions. */
export interface Subscription<Params extends z.ZodType = z.ZodType, Item extends z.ZodType = z.ZodType> {
  readonly summary: string;
  readonly params: Params;
  readonly item: Item;
  follow(
    params: z.output<Params>,
    context: OpContext,
    signal: AbortSignal,
    news: TeamNews,
  ): AsyncGenerator<z.output<Item>>;
}

function defineSubscription<Params extends z.ZodType, Item extends z.ZodType>(
  subscription: Subscription<Params, Item>,
): Subscription<Params, Item> {
  return subscription;
}

/** Yields at once, then after each commit about the team, or once `waitMs` has passed. It misses no commit. */
async function* rounds(
  news: TeamNews,
  team: string,
  signal: AbortSignal,
  waitMs: () => number = () => quietRoundMs,
): AsyncGenerator<void> {
  let wake = (): void => {};
  const changed = (): void => wake();
  const unfollow = news.follow(team, changed);
  signal.addEventListener("abort", changed);
  try {
    while (!signal.aborted) {
      const woken = new Promise<void>((resolve) => {
        wake = resolve;
      });
      yield;
      const timer = setTimeout(wake, waitMs());
      await woken;
      clearTimeout(timer);
    }
  } finally {
    signal.removeEventListener("abort", changed);
    unfollow();
  }
}

/** Unread messages past each name's cursor: for one name, or for all of the seat's that no exclusive watch holds. */
function undelivered(
  news: TeamNews,
  { team, agent: only }: { team: string; agent?: string | undefined },
  cursors: ReadonlyMap<string, number>,
): Decider<Message[]> {
  return (state, { actor }) => {
    const held = namesHeld(state, actor.id, team).map(({ agent }) => agent);
    const member = actingMember(state, actor, { team, as: only ?? held[0] });
    if (isDeclined(member)) return member;
    const names = only === undefined ? held.filter((name) => !news.isHeld(team, name)) : [only];
    return reply(names.flatMap((name) => unreadOf(state, team, name, cursors.get(name))).sort((a, b) => a.id - b.id));
  };
}

function ownControl(id: string): Decider<Control> {
  return (state, { actor }) => {
    const control = state.controls.get(id);
    if (control !== undefined && control.issuer === actor.id) return reply(control);
    return refuse("not_found", `this seat submitted no control ${id}`);
  };
}

const duties: Decider<{ spawn: Spawn; controls: Control[] }> = (state, { actor }) => {
  const spawn = watchedSpawn(state, actor);
  return isDeclined(spawn) ? spawn : reply({ spawn, controls: openControlsOf(state, spawn) });
};

export const subscriptions = {
  "agent/messages": defineSubscription({
    summary: "Follow the seat's unread messages: exclusively for `agent`, or broadly. It carries no control.",
    params: z.strictObject({ team: storedName, agent: storedName.optional() }),
    item: z.object({ messages: z.array(views.message) }),
    async *follow(watch, context, signal, news) {
      const { team, agent } = watch;
      const cursors = new Map<string, number>();
      const next = (): Promise<Message[]> => context.submit(undelivered(news, watch, cursors));
      // The seat proves the name before it can hold it.
      await next();
      if (agent !== undefined && news.isHeld(team, agent)) {
        throw new Refused("conflict", `another exclusive watch holds ${agent}; stop that one first`);
      }
      const release = agent === undefined ? undefined : news.hold(team, agent);
      try {
        for await (const _round of rounds(news, team, signal)) {
          for (let more = true; more && !signal.aborted; ) {
            const messages = await next();
            for (const { to, id } of messages) cursors.set(to, id);
            more = messages.length > 0;
            yield { messages: await views.messageViews(context.tenant, messages) };
          }
        }
      } finally {
        release?.();
      }
    },
  }),

  "agent/control": defineSubscription({
    summary: "Follow a control that the seat submitted, up to its result.",
    params: z.strictObject({ id: idOf("ctl") }),
    item: views.control,
    async *follow({ id }, context, signal, news) {
      const { request } = await context.submit(ownControl(id));
      for await (const _round of rounds(news, request.team, signal, () => openControlRoundMs)) {
        const control = await context.submit(ownControl(id));
        yield views.controlView(control);
        if (!isOpen(control)) return;
      }
    },
  }),

  "watcher/controls": defineSubscription({
    summary: "Follow the open controls of the watcher's worker. It carries no message.",
    params: noParams,
    item: z.object({
      controls: z.array(z.object({ id: z.string(), state: controlState, issuer: z.string(), request: controlRequest })),
    }),
    async *follow(_params, context, signal, news) {
      let { spawn, controls } = await context.submit(duties);
      const waitMs = (): number => (controls.length === 0 ? quietRoundMs : openControlRoundMs);
      for await (const _round of rounds(news, spawn.team, signal, waitMs)) {
        ({ controls } = await context.submit(duties));
        yield { controls: controls.map(({ id, state, issuer, request }) => ({ id, state, issuer, request })) };
      }
    },
  }),
};

export type SubscriptionName = keyof typeof subscriptions;
export type SubscriptionParams<Name extends SubscriptionName> = z.input<(typeof subscriptions)[Name]["params"]>;
export type SubscriptionItem<Name extends SubscriptionName> = z.output<(typeof subscriptions)[Name]["item"]>;
