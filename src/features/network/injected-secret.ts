import { LRUCache } from "lru-cache";
import type { Used } from "../../commands/network/network-call.js";
import type { SecretBytes } from "../../keys/secret-bytes.js";
import { derivedFromBytesMin } from "../../masking/forms.js";
import { Masker } from "../../masking/index.js";
import { type HeaderList, withoutHeaders } from "../../proxy/messages.js";

/** A masker takes some hundred times its value's size. */
const cachedValueBytesMax = 256 * 1024;
const cachedMsMax = 60_000;

/** With these, a server acts on another method, path or host than the one that was decided. */
export const rerouting =
  /^(x[-_](http[-_])?method([-_]override)?|x[-_](original|rewrite)[-_]ur[li]|x[-_]forwarded[-_].*|forwarded)$/i;

/** A server may fold the case of what it quotes, or answer in UTF-16. Neither hides much of a key. */
function retellingsOf(text: string): string[] {
  if (text.length < derivedFromBytesMin) return [];
  return [text.toLowerCase(), text.toUpperCase(), [...text].join("\0")];
}

/** A secret as one origin is sent it. The fields are `#` so that inspecting one shows no value. */
class InjectedSecret {
  readonly masker: Masker;
  readonly #header: string;
  readonly #value: string;

  constructor({ header, format, basic }: Used["injection"], secret: SecretBytes) {
    // A value that was read from a file often ends in a line break, which no header can hold.
    const text = secret
      .reveal()
      .toString("latin1")
      .replace(/[\r\n]+$/, "");
    const sent = basic === undefined ? text : Buffer.from(`${basic}:${text}`, "latin1").toString("base64");
    this.#header = header;
    this.#value = format.replace("{}", () => sent);
    this.masker = new Masker([text, sent, ...retellingsOf(text)].map((form) => Buffer.from(form, "latin1")));
  }

  get fitsHeader(): boolean {
    return /^[\t -~\x80-\xff]*$/.test(this.#value);
  }

  /** The work's headers with the secret in place of its own, asking for an answer that can be masked. */
  addTo(headers: HeaderList): HeaderList {
    const replaced = [this.#header, "accept-encoding"];
    const kept = withoutHeaders(headers, rerouting).filter(([name]) => !replaced.includes(name.toLowerCase()));
    return [...kept, [this.#header, this.#value], ["Accept-Encoding", "identity"]];
  }
}

/** Building a masker costs more than a request does. A sealed value never changes, so none here is ever stale. */
export class InjectedSecrets {
  readonly #cache = new LRUCache<string, InjectedSecret>({
    max: 256,
    maxSize: cachedValueBytesMax,
    ttl: cachedMsMax,
    ttlAutopurge: true,
  });

  of({ injection, value }: Used, secret: SecretBytes): InjectedSecret {
    const key = JSON.stringify([value.id, injection.header, injection.format, injection.basic]);
    let injected = this.#cache.get(key);
    if (injected === undefined) {
      injected = new InjectedSecret(injection, secret);
      this.#cache.set(key, injected, { size: secret.reveal().length });
    }
    return injected;
  }
}
