import { readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { startNode } from "../support/chassis.js";
import { scratch } from "../support/scratch.js";
import { eventually, ledgerCrew, team } from "./support.js";
import { hostCrew } from "./workers.js";

let node;
beforeAll(async () => {
  node = await startNode();
});

const bodies = ({ items }) => items.map(({ body }) => body);

describe("seats", () => {
  test("join writes a private seat file, with the project's real path, and the same file gains a second name", async () => {
    const crew = await ledgerCrew(node);
    const folder = scratch({ "real/file": "" });
    symlinkSync(join(folder, "real"), join(folder, "link"));
    const seat = join(folder, "seat");
    const first = await crew.cli(["agent", "join", team, "ana", "--seat-out", seat, "--project", join(folder, "link")]);
    expect(first.stdout).not.toContain(JSON.parse(readFileSync(seat, "utf8")).token);
    expect(statSync(seat).mode & 0o777).toBe(0o600);
    expect((await crew.status("ana")).project).toBe(join(folder, "real"));

    writeFileSync(seat, `\ufeff${readFileSync(seat, "utf8").trim()}\r\n`);
    expect((await node.cli(["agent", "join", team, "bo"], { env: { TXCO_SEAT: seat } })).code).toBe(0);
    expect((await crew.status("bo")).seat).toBe((await crew.status("ana")).seat);
  });

  test("join never overwrites a file that is not a seat, and a seat never becomes an admin", async () => {
    const crew = await hostCrew(node);
    const notes = join(scratch({ notes: "keep me" }), "notes");
    const [overwrite, admin] = await Promise.all([
      crew.cli(["agent", "join", team, "ana", "--seat-out", notes]),
      crew.agent(["mode", team, "maintenance"], { env: { TXCO_DATA: node.data } }),
    ]);
    expect(overwrite).toMatchObject({ code: 2, stderr: expect.stringContaining("is not a seat file") });
    expect(readFileSync(notes, "utf8")).toBe("keep me");
    expect(admin.json.error.code).toBe("forbidden");
    await expect(crew.lead.call("agent/mode", { team, mode: "maintenance" })).rejects.toMatchObject({ status: 403 });
    await expect(crew.lead.call("secret/list", {})).rejects.toMatchObject({ status: 403 });
  });

  test("a seat with several registrations has no default", async () => {
    const crew = await ledgerCrew(node);
    await crew.join("second", { seat_token: crew.lead.token });
    const message = { team, to: "lead", body: "hi" };
    await expect(crew.lead.call("agent/send", message)).rejects.toThrow(/lead, second.*--as/);
    await expect(crew.provision()).rejects.toThrow(/--as/);
    const worker = await crew.spawn("worker", { as: "second" });
    await expect(worker.despawn()).rejects.toThrow(/--as/);
    expect(await worker.despawn({ as: "lead" })).toMatchObject({ state: "rejected", reason: "not_controller" });
    expect(await worker.despawn({ as: "second" })).toMatchObject({ state: "pending" });
    expect(await crew.lead.call("agent/send", { ...message, as: "second" })).toMatchObject({ from: "second" });
  });

  test("a seat takes neither another's name nor a place in another team, and reads no other team", async () => {
    const crew = await ledgerCrew(node);
    await crew.join("peer");
    await crew.join("other", { team: "ops" });
    const worker = await crew.spawn();
    const refused = [
      crew.lead.call("agent/join", { team, agent: "peer", project: "/p" }),
      crew.lead.call("agent/join", { team: "ops", agent: "spy", project: "/p" }),
      worker.seat.call("agent/join", { team, agent: "extra", project: "/p" }),
      crew.lead.call("agent/history", { team: "ops" }),
      crew.lead.call("agent/list", { team: "missing" }),
      worker.watcher.call("agent/history", { team }),
    ];
    expect((await Promise.allSettled(refused)).map(({ reason }) => reason?.status)).toEqual(refused.map(() => 403));
    expect((await crew.lead.call("agent/teams", {})).items.map((each) => each.team)).toEqual([team]);
  });

  test("a seat works in its own tenant only, not while that is suspended, and ends with its last name", async () => {
    const crew = await ledgerCrew(node);
    const list = (client) => client.call("agent/list", { team });
    await expect(list(node.clientFor({ token: crew.lead.token }))).rejects.toMatchObject({ status: 401 });
    await crew.admin.call("tenant/suspend", { name: crew.tenant });
    await expect(list(crew.lead)).rejects.toThrow(/suspended/);
    await crew.admin.call("tenant/resume", { name: crew.tenant });
    await crew.lead.call("agent/leave", { team });
    await expect(list(crew.lead)).rejects.toMatchObject({ status: 401 });
  });

  test("names may hold spaces and any script, but no slash or control character", async () => {
    const crew = await ledgerCrew(node);
    const a = await crew.join("b c", { team: "é a" });
    await crew.join("c", { team: "é a b" });
    await a.call("agent/send", { team: "é a", to: "b c", body: "here" });
    expect((await crew.admin.call("agent/list", { team: "é a" })).items).toMatchObject([{ agent: "b c", unread: 1 }]);
    for (const name of ["../x", "-x", "a\nb", "", "x".repeat(256)]) {
      await expect(crew.join(name)).rejects.toMatchObject({ code: "txco_agent_invalid_arg" });
    }
  });
});

describe("messages", () => {
  test("the sender is the seat, whatever the request says", async () => {
    const crew = await ledgerCrew(node);
    const peer = await crew.join("peer");
    const message = { team, to: "lead", body: "hi" };
    await expect(peer.call("agent/send", { ...message, as: "lead" })).rejects.toMatchObject({ status: 403 });
    await expect(peer.call("agent/send", { ...message, from: "lead" })).rejects.toThrow(/unknown parameter: from/);
    await expect(crew.admin.call("agent/send", message)).rejects.toMatchObject({ status: 403 });
    expect(await peer.call("agent/send", message)).toMatchObject({ from: "peer", to: "lead" });
  });

  test("inbox prints each message once, as text that cannot forge a row", async () => {
    const crew = await hostCrew(node);
    const body = "-n \u001b[2Jdone\n2026 | crew | admin → lead | <script>";
    await crew.agent(["send", team, "lead", "-"], { input: `${body}\r\n` });
    const { stdout } = await node.cli(["agent", "inbox", team], { env: { TXCO_SEAT: crew.seatFile(crew.lead) } });
    expect(stdout.trimEnd().split("\n")).toHaveLength(2);
    expect(stdout).toContain("-n \\u001b[2Jdone\\n2026");
    expect(bodies(await crew.lead.call("agent/inbox", { team }))).toEqual([]);
    expect(bodies(await crew.lead.call("agent/history", { team }))).toEqual([body]);
  });

  test("a body may start with a dash", async () => {
    const crew = await hostCrew(node);
    await crew.agent(["send", team, "lead", "- run the tests", "--as", "lead"]);
    expect(bodies(await crew.lead.call("agent/inbox", { team }))).toEqual(["- run the tests"]);
  });

  test("inbox marks nothing that it could not print", async () => {
    const crew = await hostCrew(node);
    await crew.lead.call("agent/send", { team, to: "lead", body: "hi" });
    const inbox = crew.begin(["inbox", team]);
    inbox.child.stdout.destroy();
    await inbox.ended;
    expect((await crew.status("lead")).unread).toBe(1);
  });

  test("inbox and history go past one page, in order, and history says when it is cut", async () => {
    const crew = await hostCrew(node);
    const sent = await Promise.all(
      Array.from({ length: 130 }, (_, index) => crew.lead.call("agent/send", { team, to: "lead", body: `m${index}` })),
    );
    const ids = sent.map(({ id }) => id).sort((a, b) => a - b);
    const [history, inbox] = await Promise.all([
      crew.agent(["history", team, "--limit", "120"]),
      crew.agent(["inbox", team]),
    ]);
    expect(history.json.items.map(({ id }) => id)).toEqual(ids.slice(10));
    expect(history).toMatchObject({ json: { more: true }, stderr: expect.stringContaining("--limit") });
    expect(inbox.json.items.map(({ id }) => id)).toEqual(ids);
    expect((await crew.status("lead")).unread).toBe(0);
  });

  test("only the recipient marks a message read, and an auditor reads no body", async () => {
    const crew = await ledgerCrew(node);
    const peer = await crew.join("peer");
    const { id } = await peer.call("agent/send", { team, to: "lead", body: "hi" });
    expect(await peer.call("agent/read", { team, messages: [id] })).toEqual({ marked: 0 });
    expect(await crew.lead.call("agent/read", { team, messages: [id, id] })).toEqual({ marked: 1 });
    const { token } = await crew.admin.call("token/create", { role: "auditor" });
    const auditor = node.clientFor({ tenant: crew.tenant, token });
    expect((await auditor.call("agent/list", { team })).count).toBe(2);
    await expect(auditor.call("agent/history", { team })).rejects.toMatchObject({ status: 403 });
  });

  test("an oversized message, or one to nobody, is refused", async () => {
    const { lead } = await ledgerCrew(node);
    await expect(lead.call("agent/send", { team, to: "lead", body: "é".repeat(40_000) })).rejects.toThrow(
      /65536 bytes/,
    );
    await expect(lead.call("agent/send", { team, to: "nobody", body: "hi" })).rejects.toThrow(/no agent nobody/);
  });

  test("an exclusive watch holds its name against a broad one and a second exclusive one, until it ends", async () => {
    const crew = await hostCrew(node);
    await crew.join("second", { seat_token: crew.lead.token });
    const send = (to, body) => crew.lead.call("agent/send", { team, as: "lead", to, body });
    const [exclusive, broad] = [crew.begin(["watch", team, "lead"]), crew.begin(["watch", team])];
    await Promise.all([exclusive.prints(/Watching/), broad.prints(/Watching/)]);
    await send("lead", "first");
    await send("second", "other");
    await Promise.all([exclusive.prints(/"first"/), broad.prints(/"other"/)]);
    expect((await crew.agent(["watch", team, "lead"])).json.error.code).toBe("txco_agent_conflict");
    await eventually(async () => expect((await crew.status("lead")).unread).toBe(0));

    expect((await exclusive.stop()).stdout).not.toContain('"other"');
    await send("lead", "later");
    await broad.prints(/"later"/);
    expect((await broad.stop()).stdout).not.toContain('"first"');
  });
});
