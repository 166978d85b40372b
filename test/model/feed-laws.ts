import { createHmac } from "node:crypto";
import { law, uphold } from "./law.js";

export const stalledAfterMs = 15 * 60_000;

const selects = ({ settings: { types } }, { type }) => types === undefined || types.includes(type);

function positionsIn(format, body) {
  if (format === "webhook") return JSON.parse(body).events.map(({ position }) => position);
  if (format === "slack") return [...body.matchAll(/open=(\d+)\|/g)].map(([, position]) => Number(position));
  return body.match(/.+/g).map((line) => JSON.parse(line).metadata.sequence);
}

/** One feed, from the event that began it to its end. */
class Life {
  declarations = [];
  rewinds = [];
  /** For each position, the ledger's size when it was last sent in a request that was acknowledged. */
  acknowledged = new Map();
  secretUses = new Set();
  /** How often the receiver has answered 410 or 413. */
  refusals = { 410: 0, 413: 0 };
  /** The position of its `FeedRemoved`, while it is removed. */
  removal;
  /** Its `FeedStalled`, while it is stalled. */
  stall;
  #passed;

  constructor(
    readonly first,
    readonly events,
  ) {
    this.#passed = first.position;
  }

  get end() {
    return this.removal === undefined ? this.events.length : this.removal + 1;
  }

  /** A changed feed carries on from where it is, so any of the settings since `since` may be the ones to judge an event. */
  #owes(position, since) {
    const mayJudge = (_, index) => !(this.declarations[index + 1]?.position <= since);
    return this.declarations.filter(mayJudge).every((declaration) => selects(declaration, this.events[position]));
  }

  /** The first position that the feed may not pass yet. */
  get owed() {
    const isSettled = (position) => this.acknowledged.has(position) || !this.#owes(position, position);
    while (this.#passed < this.end && isSettled(this.#passed)) this.#passed += 1;
    return this.#passed;
  }

  checkDelivered() {
    uphold(law.delivered, this.owed === this.end, { ...this.first.data, owed: this.owed });
    for (const { position: rewoundAt, data } of this.rewinds) {
      for (let position = data.from; position < Math.min(rewoundAt, this.end); position++) {
        const sentAgain = this.acknowledged.get(position) > rewoundAt;
        uphold(law.delivered, sentAgain || !this.#owes(position, rewoundAt), { ...data, rewoundAt, position });
      }
    }
  }
}

/**
 * What feeds owe their receivers, worked out from the stored events alone. It is told of each event, request, answer
 * and saved cursor as it happens. Each declaration must have an address of its own.
 */
export class FeedLaws {
  events = [];
  /** By name, those that have not ended. */
  lives = new Map();
  /** Each secret's value, by the id of the request that stores it. */
  offered = new Map();
  #livesById = new Map();
  #declarations = [];
  #versions = [];
  #batches = new Map();

  /** `troubledMs` answers how far apart the clocks have read since every feed was last known to be well. */
  constructor(readonly troubledMs) {}

  stored(event) {
    const { type, data, position } = event;
    this.events.push(event);
    if (type === "SecretVersionStored") this.#versions.push({ ...data, value: this.offered.get(event.rid) });
    if (type === "FeedDeclared") this.#declared(event);
    const life = this.lives.get(data.feed);
    if (type === "FeedRewound") life.rewinds.push(event);
    if (type === "FeedRemoved") life.removal = life.declarations.at(-1).removal = position;
    if (type === "FeedStalled") this.#stalled(life, event);
    if (type === "FeedRecovered") this.#recovered(life, event);
    if (type === "FeedEnded") this.#ended(life, event);
    if (type === "FeedSecretUsed") {
      const use = [data.name, data.version, data.use, data.destination].join();
      uphold(law.confided, !life.secretUses.has(use), event);
      life.secretUses.add(use);
    }
  }

  #declared(event) {
    const life = this.lives.get(event.data.feed) ?? new Life(event, this.events);
    const declaration = { life, position: event.position, settings: event.data.settings, ids: new Map() };
    life.removal = undefined;
    life.declarations.push(declaration);
    this.#declarations.push(declaration);
    this.lives.set(event.data.feed, life);
    this.#livesById.set(life.first.id, life);
  }

  #stalled(life, event) {
    const hasCause = / 410/.test(event.data.error) ? life.refusals[410] > 0 : this.troubledMs() >= stalledAfterMs;
    uphold(law.stalled, hasCause && life.stall === undefined && event.data.from <= life.owed, event);
    life.stall = event;
  }

  #recovered(life, event) {
    const since = life.stall?.position;
    const delivers = [...life.acknowledged.values()].some((size) => size > since);
    uphold(law.stalled, since !== undefined && (delivers || life.owed > since || life.owed === life.end), event);
    life.stall = undefined;
  }

  #ended(life, event) {
    const { feed, undelivered_from } = event.data;
    if (undelivered_from === undefined) life.checkDelivered();
    else uphold(law.ordered, undelivered_from <= life.owed, event);
    this.lives.delete(feed);
  }

  /** Judges a request as it leaves its node, and answers what `answered` needs. */
  sent({ url, headers, body }) {
    const address = this.#versions.find(({ value }) => value === url);
    const declaration = this.#declarations.find(({ settings }) =>
      address ? settings.url_secret === address.name : settings.url === url,
    );
    uphold(law.selected, declaration !== undefined, url);
    const { life, settings } = declaration;
    const positions = positionsIn(settings.format, body);
    const about = { feed: life.first.data.feed, positions };

    const floor = Math.min(life.first.position, ...life.rewinds.map(({ data }) => data.from));
    const ceiling = Math.min(positions.at(-1), declaration.removal ?? Number.POSITIVE_INFINITY);
    const selected = this.events
      .slice(Math.max(floor, positions[0]), ceiling + 1)
      .filter((one) => selects(declaration, one));
    const isExact = selected.length > 0 && selected.map(({ position }) => position).join() === positions.join();
    uphold(
      law.selected,
      isExact && (settings.format === "slack" || selected.every(({ id }) => body.includes(id))),
      about,
    );
    uphold(law.ordered, !(life.owed < positions[0]), { ...about, owed: life.owed });

    this.#checkSecrets(declaration, address, headers, body);
    if (settings.signing_key) this.#checkId(declaration, headers["webhook-id"], positions);
    return { life, positions, size: this.events.length };
  }

  #checkSecrets({ life, settings }, address, headers, body) {
    const destination = settings.url ?? `secret:${address.name} v${address.version}`;
    const recorded = (use, wanted) =>
      this.#versions
        .filter(({ name, version }) => name === wanted && life.secretUses.has([name, version, use, destination].join()))
        .map(({ value }) => value);
    const holds = (use, condition) => uphold(law.confided, condition, { destination, use });

    holds("body", ![...this.offered.values()].some((value) => body.includes(value)));
    if (address) holds("url", recorded("url", address.name).length > 0);
    if (settings.authorization || headers.authorization)
      holds("authorization", recorded("authorization", settings.authorization).includes(headers.authorization));
    if (!settings.signing_key) return;
    const signed = `${headers["webhook-id"]}.${headers["webhook-timestamp"]}.${body}`;
    const signatureBy = (key) => `v1,${createHmac("sha256", key).update(signed).digest("base64")}`;
    const keys = recorded("signing_key", settings.signing_key);
    for (const signature of headers["webhook-signature"].split(" "))
      holds("signing_key", keys.findLast((key) => signatureBy(key) === signature) !== undefined);
  }

  /** Only a rewind or a 413 may cut the same events into another batch. */
  #checkId({ life, ids, position }, id, positions) {
    const batch = `${position}: ${positions}`;
    uphold(law.identified, (this.#batches.get(id) ?? batch) === batch, { id, batch });
    this.#batches.set(id, batch);
    const tried = (ids.get(positions[0]) ?? new Set()).add(id);
    ids.set(positions[0], tried);
    const rewinds = life.rewinds.filter((rewind) => rewind.position > position).length;
    uphold(law.identified, tried.size <= 1 + rewinds + life.refusals[413], { batch, ids: [...tried] });
  }

  /** The node has got this answer. */
  answered({ life, positions, size }, status) {
    if (status in life.refusals) life.refusals[status] += 1;
    if (status >= 300) return;
    for (const position of positions)
      life.acknowledged.set(position, Math.max(size, life.acknowledged.get(position) ?? 0));
  }

  saved(cursor) {
    const { owed } = this.#livesById.get(cursor.feed);
    uphold(law.ordered, cursor.position <= owed, { cursor, owed });
  }
}
