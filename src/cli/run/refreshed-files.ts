import { setTimeout as sleep } from "node:timers/promises";
import type { TxcoClient } from "../../client/client.js";
import { ApiError, isPassing } from "../../client/transport.js";
import type { Masker } from "../../masking/index.js";
import { note } from "../session.js";
import type { ReplaceFile } from "./files.js";
import type { HeldGrant } from "./held-grant.js";

const retryMs = 2000;

export interface Refreshing {
  readonly client: TxcoClient;
  readonly held: HeldGrant;
  readonly masker: Masker;
  /** The files that a renewal does not extend. */
  readonly paths: readonly string[];
  /** The generation under which they were opened. */
  readonly openedUnder: string;
  /** The sandboxes that were opened. */
  readonly sandboxes: readonly string[];
  readonly replace: ReplaceFile;
}

/** Opens again only the sandboxes that have such a file, since each opening is decided, charged and recorded. */
async function refresh(refreshing: Refreshing, ended: AbortSignal): Promise<void> {
  const { client, held, masker, paths, sandboxes, replace } = refreshing;
  const { files = {} } = held.grant;
  const owning = sandboxes.filter((name) => files[name]?.some((path) => paths.includes(path)));
  const opening = owning.length === 0 ? undefined : await client.opening(await held.token(), owning);
  if (ended.aborted) return;
  // Before the program can read a value, and so print it.
  for (const secret of opening?.secrets ?? []) masker.add(secret);
  for (const path of paths) {
    const bytes = opening?.files.get(path);
    if (bytes === undefined) note(`txco run: ${path} was not refreshed, since no sandbox of this run has it now`);
    else replace(path, bytes);
  }
}

/** After each renewal, replaces the files that would expire with the generation before, until `ended`. */
export async function keepRefreshed(refreshing: Refreshing, ended: AbortSignal): Promise<void> {
  const { held, paths } = refreshing;
  let settled = refreshing.openedUnder;
  let noted: string | undefined;
  while (paths.length > 0 && !ended.aborted) {
    const generation = await held.generationAfter(settled);
    try {
      if (!ended.aborted) await refresh(refreshing, ended);
      settled = generation;
    } catch (error) {
      if (ended.aborted) return;
      // A renewal that overtook the opening is no failure.
      if ((await held.currentGeneration()) !== generation) continue;
      const why = error instanceof ApiError && error.code === "refused" ? `; see: txco audit explain ${error.rid}` : "";
      if (noted !== generation)
        note(`txco run: ${paths.join(", ")} was not refreshed: ${(error as Error).message}${why}`);
      noted = generation;
      if (isPassing(error)) await sleep(retryMs, undefined, { ref: false });
      else settled = generation;
    }
  }
}
