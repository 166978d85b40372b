/** What one check saw. A `fail` stops something from working now; a `warn` is a risk, or will fail later. */
export interface Finding {
  readonly check: string;
  readonly status: "ok" | "warn" | "fail" | "skip";
  readonly message: string;
  readonly cure?: string;
}

/** Makes the findings of one check. */
export class Check {
  readonly #name: string;

  constructor(name: string) {
    this.#name = name;
  }

  ok(message: string): Finding {
    return { check: this.#name, status: "ok", message };
  }

  skip(message: string): Finding {
    return { check: this.#name, status: "skip", message };
  }

  warn(message: string, cure: string): Finding {
    return { check: this.#name, status: "warn", message, cure };
  }

  fail(message: string, cure: string): Finding {
    return { check: this.#name, status: "fail", message, cure };
  }

  /** Our errors give the cause, and then the next step after a semicolon or a full stop. `cure` is for any other. */
  failWith(error: unknown, cure: string): Finding {
    const { message } = error as Error;
    const [, cause = message, next = cure] = /^(.+?)(?:; |\. (?=[A-Z]))(.+)$/s.exec(message) ?? [];
    return this.fail(cause, next);
  }

  /** The problems, or `message` if there are none. */
  okUnless(problems: readonly Finding[], message: string): readonly Finding[] {
    return problems.length > 0 ? problems : [this.ok(message)];
  }
}
