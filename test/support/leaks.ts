import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";

/** The base64 text that `bytes` yields wherever it sits in a longer message: one for each of the three alignments. */
function base64Runs(bytes, encoding) {
  return [0, 1, 2].map((skipped) => {
    const rest = bytes.subarray(skipped);
    return rest.subarray(0, rest.length - (rest.length % 3)).toString(encoding);
  });
}

/** Written apart from the product's masker, so that a form which the masker misses is still found. */
function formsOf(bytes) {
  const text = bytes.toString();
  const hex = bytes.toString("hex");
  return {
    raw: [bytes],
    base64: [...base64Runs(bytes, "base64"), ...base64Runs(bytes, "base64url")],
    hex: [hex, hex.toUpperCase(), hex.replace(/..(?!$)/g, "$& ")],
    "URL-encoded": [encodeURIComponent(text)],
    "JSON-escaped": [JSON.stringify(text).slice(1, -1)],
    "a list of bytes": [bytes.join(",")],
    "UTF-16": [Buffer.from(text, "utf16le")],
  };
}

/** The part of a credential or run token that grants its power. The rest holds ids, which are public. */
function secretPartOf(text) {
  if (text.startsWith("v4.public.")) return text.split(".")[2].slice(-64);
  return /^txco_\w+_([0-9a-f]{64})$/.exec(text)?.[1];
}

function readIfPresent(read, nothing) {
  try {
    return read();
  } catch (error) {
    if (error.code === "ENOENT" || error.code === "ESRCH") return nothing;
    throw error;
  }
}

function descendantsOf(pid) {
  const children = readIfPresent(() => readdirSync(`/proc/${pid}/task`), []).flatMap(
    (task) => readIfPresent(() => readFileSync(`/proc/${pid}/task/${task}/children`, "utf8"), "").match(/\d+/g) ?? [],
  );
  return children.flatMap((child) => [child, ...descendantsOf(child)]);
}

/** The argument list of each running process that this test file started, and of their descendants. Linux only. */
export function startedCommandLines() {
  return descendantsOf(process.pid).map((pid) =>
    readIfPresent(() => readFileSync(`/proc/${pid}/cmdline`, "utf8"), "").replaceAll("\0", " "),
  );
}

/** Looks for secrets and tokens, raw or encoded. Each search answers a list of findings, which should be empty. */
export class LeakScanner {
  #watched = [];

  /** Makes a distinctive value of letters and digits, and watches for it. */
  plant(label) {
    return this.watch(label, `planted${randomBytes(16).toString("hex")}`);
  }

  /** Watches for a value that was made elsewhere, such as a token, and answers it. */
  watch(label, value) {
    const bytes = Buffer.from(secretPartOf(value.toString()) ?? value);
    if (bytes.length < 12) throw new Error(`${label} is too short to be told from chance`);
    this.#watched.push({ label, forms: Object.entries(formsOf(bytes)) });
    return value;
  }

  /** `content` is text, bytes, or anything else as JSON. */
  findIn(place, content) {
    const bytes = Buffer.from(
      typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content),
    );
    return this.#watched.flatMap(({ label, forms }) => {
      const found = forms.find(([, needles]) => needles.some((needle) => bytes.includes(needle)));
      return found === undefined ? [] : [`${place} holds ${label} (${found[0]})`];
    });
  }

  /** Searches every file below `folder`, but for those whose relative path is in `except`. */
  findInFolder(folder, { except = [] } = {}) {
    const files = readdirSync(folder, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => join(entry.parentPath, entry.name))
      .filter((file) => !except.includes(relative(folder, file)));
    if (files.length === 0) throw new Error(`${folder} holds no file to search`);
    return files.flatMap((file) =>
      this.findIn(
        file,
        readIfPresent(() => readFileSync(file), ""),
      ),
    );
  }

  /** Searches `startedCommandLines` as they are now, so call it while the programs are running. */
  findInArguments() {
    return this.findIn("an argument list", startedCommandLines().join("\n"));
  }
}
