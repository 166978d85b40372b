import type { OpResult, TxcoClient } from "../../client/index.js";
import { LifecycleError } from "../errors.js";
import type { Host } from "../host.js";
import { importInstall, withdrawStaleClaims } from "./import.js";
import { holdSameData, installRoot, neighboursWith, rosteredTeams, shareRoster } from "./install.js";
import { legacyWatchers } from "./legacy-watchers.js";

type Team = OpResult<"agent/mode">;

/** Takes an imported team through preparing to typed. Whatever stops it leaves the team preparing, and safe to retry. */
export async function cutOver(client: TxcoClient, host: Host, { team, source, rivals }: Team): Promise<Team> {
  if (source?.host !== host.id) {
    throw new LifecycleError(
      "other_host",
      `${team} was imported on another host, or with another --data; run this there`,
    );
  }
  await client.call("agent/mode", { team, mode: "preparing" });
  const blocked = (cause: string): LifecycleError =>
    new LifecycleError("cutover_blocked", `${team} stays in the mode preparing: ${cause}, then run this again`);

  const root = installRoot(source.root);
  const neighbours = neighboursWith(root, team);
  const aliases = neighbours.filter((other) => holdSameData(root, other));
  const watchers = new Set([root, ...aliases].flatMap((folder) => legacyWatchers(folder, team)));
  if (watchers.size > 0) throw blocked(`${[...watchers].join("; ")}. Do that`);
  const other = neighbours.find((neighbour) => !aliases.includes(neighbour));
  if (other !== undefined) {
    throw blocked(
      shareRoster(root, other, team)
        ? `${other} shares this team's roster by a symbolic link, but has its own messages. Keep it from using that roster`
        : `${other} also has this team. Remove it there`,
    );
  }
  for (const rival of rivals.filter(({ host: id }) => id === host.id)) {
    if (!holdSameData(root, rival.root)) await withdrawStaleClaims(client, rival);
    else
      await client.call("agent/withdraw", { source: rival, kept: rosteredTeams(root).filter((name) => name !== team) });
  }

  for (const { agents, messages, marked_read, problems } of await importInstall(client, source, { only: team })) {
    if (problems.length > 0) throw blocked(`not all of it can be imported (${problems[0]}). Mend that in agmsg`);
    if (agents + messages + marked_read === 0) continue;
    throw blocked(
      `a last import found new data (agents ${agents}, messages ${messages}, read ${marked_read}). Stop whatever writes it`,
    );
  }
  return client.call("agent/mode", { team, mode: "typed", drained: source });
}
