export const feedNames = ["siem", "hook", "chat"];
const typeLists = [
  ["SecretVersionStored"],
  ["SecretPolicySet", "FeedDeclared", "FeedRemoved"],
  ["FeedStalled", "FeedRewound"],
];
/** Each feed that is rewound goes back at most this many events. */
const rewoundEventsMax = 40;

/** What an admin does to feeds, and the events that give them something to send. Each draw is a list of commands. */
export class FeedCommands {
  /** Applies that raced could bring an address back, and the laws tell declarations apart by their addresses. */
  applying = false;
  #feeds = {};
  #serial = 0;
  #addresses = [];

  constructor(readonly world) {}

  setUp() {
    const declared = feedNames.flatMap((name) => this.#declare(name));
    return [...["KEY", "HEADER", "OTHER"].map((name) => this.#set(name)), ...declared, this.#apply()];
  }

  draw() {
    const { dice } = this.world;
    const name = dice.pick(feedNames);
    const policy = () => ({ op: "secret/policy", params: { name: "OTHER", pull: dice.pick(["any", "none"]) } });
    return dice.weighted([
      [40, () => [this.#set("OTHER")]],
      [30, () => [policy()]],
      [2, () => Array.from({ length: 25 }, policy)],
      [2, () => [this.#set(dice.pick(["KEY", "HEADER"]))]],
      [this.applying ? 0 : 4, () => [...this.#declare(name), this.#apply()]],
      [this.applying ? 0 : 3, () => this.#remove(name)],
      [4, () => [{ op: "feed/drop", params: { name } }]],
      [4, () => [this.rewind(name, dice.below(rewoundEventsMax))]],
    ])();
  }

  rewind(name, events) {
    const from = Math.max(0, this.world.feedLaws.events.length - 1 - events);
    return { op: "feed/rewind", params: { name, from: `@${from}` } };
  }

  /** The commands that store secret addresses, for those that failed to. */
  missingAddresses() {
    const stored = this.world.feedLaws.events.filter(({ type }) => type === "SecretVersionStored");
    return this.#addresses.splice(0).filter(({ params }) => !stored.some(({ data }) => data.name === params.name));
  }

  #set(name, value = `secret-${this.#serial++}-value-of-${name}`) {
    return { op: "secret/set", params: { name, value_base64: btoa(value) }, value };
  }

  /** Answers the commands that must come before the apply. */
  #declare(name) {
    const { dice } = this.world;
    const serial = this.#serial++;
    const [url, format] = [`https://receiver.invalid/${serial}/in`, dice.pick(["webhook", "webhook", "ocsf", "slack"])];
    const urlSecret = dice.percent(25) && `URL_${serial}`;
    this.#feeds[name] = {
      format,
      url: urlSecret ? `secret:${urlSecret}` : url,
      signing_key: format === "webhook" || dice.percent(50) ? "secret:KEY" : undefined,
      authorization: dice.percent(40) ? "secret:HEADER" : undefined,
      types: dice.mostly(undefined, 40, typeLists),
    };
    const stores = urlSecret ? [this.#set(urlSecret, url)] : [];
    this.#addresses.push(...stores);
    return stores;
  }

  #remove(name) {
    delete this.#feeds[name];
    return [this.#apply()];
  }

  #apply() {
    this.applying = true;
    const witnesses = this.world.witnesses.map(({ url, key }) => ({ url, key }));
    const file = JSON.stringify({ feeds: this.#feeds, witnesses });
    return { op: "stack/apply", params: { stacks: { "_sys/tenant": { "TENANT.yaml": file } } } };
  }
}
