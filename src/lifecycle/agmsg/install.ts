import { existsSync, readdirSync, readFileSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import * as z from "zod";
import { type Workplace, workplace } from "../../events/agents/teams.js";
import { describeIssues } from "../../system/issues.js";
import { errnoOf, LifecycleError } from "../errors.js";

const looseWorkplace = z.object(workplace.shape);

const rosterFile = z.object({
  team_id: z.string().optional(),
  agents: z
    .record(
      z.string(),
      z.object({
        member_id: z.string().optional(),
        registrations: z.array(looseWorkplace).optional(),
        ...looseWorkplace.partial().shape,
      }),
    )
    .default({}),
});

export interface RosterEntry {
  readonly agent: string;
  readonly registrations: Workplace[];
  /** What the names of its files under `run/` may hold. */
  readonly runKeys: readonly string[];
}

/** A folder that is missing has nothing in it. One that cannot be read is an error, since it may have anything. */
export function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder).sort();
  } catch (error) {
    if (errnoOf(error) === "ENOENT" || errnoOf(error) === "ENOTDIR") return [];
    throw new LifecycleError("unreadable", `${folder} cannot be read (${errnoOf(error)}), so it cannot be checked`);
  }
}

/** The install's real path, which is the same through any symbolic link. */
export function installRoot(given: string): string {
  if (!["teams", "db"].some((name) => existsSync(join(given, name)))) {
    const message = `${given} has no teams/ or db/, so it is not an agmsg install; try ~/.agents/skills/agmsg`;
    throw new LifecycleError("not_agmsg", message, 2);
  }
  return realpathSync(given);
}

function rosterPath(root: string, team: string): string {
  return join(root, "teams", team, "config.json");
}

export function rosteredTeams(root: string): string[] {
  return namesIn(join(root, "teams")).filter((team) => namesIn(join(root, "teams", team)).includes("config.json"));
}

function percentEncoded(name: string): string {
  const encode = (byte: string): string => `%${byte.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}`;
  return Buffer.from(name)
    .toString("latin1")
    .replace(/[^A-Za-z0-9._-]/g, encode);
}

function parseRoster(path: string): z.infer<typeof rosterFile> {
  try {
    return rosterFile.parse(JSON.parse(readFileSync(path, "utf8").trim()));
  } catch (error) {
    const cause = error instanceof z.ZodError ? describeIssues(error) : (errnoOf(error) ?? "it is not JSON in UTF-8");
    throw new LifecycleError("bad_roster", `${path} is not an agmsg roster (${cause}); mend it, and import again`);
  }
}

/** A team whose roster was deleted has no members, and may still have a history. */
export function readRoster(root: string, team: string): RosterEntry[] {
  if (!rosteredTeams(root).includes(team)) return [];
  const { team_id, agents } = parseRoster(rosterPath(root, team));
  return Object.entries(agents).map(([agent, { member_id, registrations, type, project }]) => ({
    agent,
    registrations: registrations ?? (type && project ? [{ type, project }] : []),
    runKeys: [
      `${percentEncoded(team)}__${percentEncoded(agent)}`,
      ...(team_id && member_id ? [`${team_id}__${member_id}`] : []),
    ],
  }));
}

function realPathOf(path: string): string | undefined {
  return existsSync(path) ? realpathSync(path) : undefined;
}

/** Whether two folders lead to the same rosters and messages, through links to the whole install or to its parts. */
export function holdSameData(root: string, other: string): boolean {
  const parts = ["teams", "db"].map((part) => [realPathOf(join(root, part)), realPathOf(join(other, part))]);
  const inBoth = parts.filter((paths) => !paths.includes(undefined));
  return inBoth.length > 0 && inBoth.every(([one, another]) => one === another);
}

export function shareRoster(root: string, other: string, team: string): boolean {
  return realPathOf(rosterPath(root, team)) === realPathOf(rosterPath(other, team));
}

/** The real paths of the other folders that have a roster for the team, beside this install or in the usual place. */
export function neighboursWith(root: string, team: string): string[] {
  const candidates = [dirname(root), join(homedir(), ".agents", "skills")].flatMap((parent) =>
    namesIn(parent).map((name) => join(parent, name)),
  );
  const claiming = candidates.filter((candidate) => namesIn(join(candidate, "teams", team)).includes("config.json"));
  return [...new Set(claiming.map((candidate) => realpathSync(candidate)))].filter((other) => other !== root);
}
