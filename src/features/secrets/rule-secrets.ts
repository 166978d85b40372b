import * as z from "zod";
import { recordSecretUses } from "../../commands/secrets.js";
import type { EventData } from "../../events/index.js";
import { secretName, text } from "../../events/names.js";
import { SecretBytes } from "../../keys/secret-bytes.js";
import { Refused } from "../../ledger/errors.js";
import type { Masker } from "../../masking/index.js";
import { secretFor } from "../../projections/secrets.js";
import type { OpCall } from "../../rules/index.js";
import { type RunContext, ruleCaller } from "../../runtime/op-handler.js";

const secretsPerCallMax = 32;
const formatBytesMax = 4096;
const attemptsMax = 4;
const placeholder = "{}";

const reference = z.strictObject(
  {
    secret: secretName,
    format: text(formatBytesMax)
      .includes(placeholder, { error: 'must hold {} where the value goes, as in "Bearer {}"' })
      .default(placeholder),
    optional: z.boolean().default(false),
  },
  { error: 'takes .secret = "NAME", and may take .format and .optional' },
);
type References = Record<string, z.output<typeof reference>>;

/** `secrets.env` or `secrets.headers`: the secret that fills each variable or header. */
export function secretReferences(slot: z.ZodString): z.ZodType<References> {
  return z
    .record(slot, reference)
    .refine((all) => Object.keys(all).length <= secretsPerCallMax, `must name at most ${secretsPerCallMax} secrets`);
}

export interface SecretUse extends Pick<EventData<"SecretUsed">, "use" | "target"> {
  readonly references: References;
  /** Learns each value. */
  readonly masker: Masker;
  /** Throws if this slot cannot carry these bytes, so that nothing is recorded for a call that cannot be made. */
  readonly check: (slot: string, filled: Buffer) => void;
}

/** The secrets that one rule names for its own call. */
export class RuleSecrets {
  readonly #run: RunContext;
  readonly #call: OpCall;
  readonly #use: SecretUse;
  #filled = new Map<string, SecretBytes>();
  #uses = new Map<string, EventData<"SecretUsed">>();

  /** Refuses if a secret is missing or unfit. It records nothing and gives no value yet. */
  static async find(run: RunContext, call: OpCall, use: SecretUse): Promise<RuleSecrets> {
    const secrets = new RuleSecrets(run, call, use);
    await secrets.#fetch();
    return secrets;
  }

  private constructor(run: RunContext, call: OpCall, use: SecretUse) {
    this.#run = run;
    this.#call = call;
    this.#use = use;
  }

  /** Gives each slot's value, once the use of exactly those versions is durable. */
  async take(): Promise<ReadonlyMap<string, SecretBytes>> {
    const caller = ruleCaller(this.#run, this.#call);
    for (let attempt = 0; attempt < attemptsMax; attempt++) {
      if (this.#uses.size === 0) return this.#filled;
      const record = recordSecretUses(this.#call.runningStack, [...this.#uses.values()]);
      if (await this.#run.tenant.ledger.submit(caller, record)) return this.#filled;
      await this.#fetch();
    }
    throw new Refused("unavailable", "the secrets of this call kept changing; try again");
  }

  async #fetch(): Promise<void> {
    const { references, masker, check, use, target } = this.#use;
    const { ledger, values } = this.#run.tenant;
    const wanted = Object.entries(references);
    if (wanted.length === 0) return;
    const found = await ledger.read((state) =>
      wanted.map(([, { secret }]) => secretFor(state, this.#call.runningStack, secret)),
    );
    this.#filled = new Map();
    this.#uses = new Map();
    for (const [index, [slot, { secret: name, format, optional }]] of wanted.entries()) {
      const secret = found[index];
      if (secret === undefined && optional) continue;
      if (secret === undefined) {
        throw new Refused("not_found", `there is no secret ${name}; store it with: txco secrets set ${name}`);
      }
      const value = (await values.read(secret.value)).reveal();
      masker.add(value);
      const filled = fill(format, value);
      check(slot, filled);
      this.#filled.set(slot, new SecretBytes(filled));
      this.#uses.set(name, { scope: secret.scope, name, version: secret.version, use, target });
    }
  }
}

/** Only the first placeholder is filled, which bounds the result. */
function fill(format: string, value: Buffer): Buffer {
  const at = format.indexOf(placeholder);
  return Buffer.concat([Buffer.from(format.slice(0, at)), value, Buffer.from(format.slice(at + placeholder.length))]);
}
