import { X509Certificate } from "node:crypto";
import dns from "node:dns";
import { once } from "node:events";
import { appendFileSync, copyFileSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { connect } from "node:tls";
import { spawn } from "node-pty";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { settingsSchema } from "../../src/runtime/settings.js";
import { serve } from "../../src/server/serve.js";
import { eventually, readiness, storedEvents } from "../fleet/support.js";
import { newAuthority } from "../support/certificates.js";
import { freePorts, startProcess } from "../support/chassis.js";
import { cleanEnv, txcoBin } from "../support/processes.js";
import { lacks, scratch } from "../support/scratch.js";

const serialIn = (file) => new X509Certificate(readFileSync(file)).serialNumber;

async function serialAt(url, host = "127.0.0.1") {
  const socket = connect({ host, port: Number(new URL(url).port), rejectUnauthorized: false });
  await once(socket, "secureConnect");
  const { serialNumber } = socket.getPeerCertificate();
  socket.destroy();
  return serialNumber;
}

function install(from, to) {
  copyFileSync(from.cert, to.cert);
  copyFileSync(from.key, to.key);
}

describe.skipIf(lacks("openssl"))("with TLS", () => {
  test("SIGHUP gives both listeners the renewed certificate, and keeps the old one while that is unusable", async () => {
    const authority = newAuthority();
    const [live, renewed] = [authority.issue("localhost"), authority.issue("localhost")];
    const first = serialIn(live.cert);
    const server = await startProcess({ flags: ["--tls-cert", live.cert, "--tls-key", live.key] });
    const served = () => Promise.all([server.url, server.webUrl].map((url) => serialAt(url)));
    const damage = [
      () => copyFileSync(renewed.cert, live.cert),
      () => rmSync(live.key),
      () => {
        install(renewed, live);
        appendFileSync(live.cert, "-----BEGIN CERTIFICATE-----\nMIIB");
      },
    ];
    for (const [index, apply] of damage.entries()) {
      apply();
      server.process.child.kill("SIGHUP");
      await server.process.prints(new RegExp(`(kept the old TLS certificate.*){${index + 1}}`, "s"));
      expect(await served()).toEqual([first, first]);
    }
    install(renewed, live);
    server.process.child.kill("SIGHUP");
    await server.process.prints(/reloaded the TLS certificate/);
    expect(await served()).toEqual([serialIn(renewed.cert), serialIn(renewed.cert)]);
    expect((await server.stop()).code).toBe(0);
  });

  test("a reload reaches every address of localhost, and takes no expired certificate", async () => {
    const hosts = ["127.0.0.1", "127.0.0.2"];
    const { lookup } = dns;
    const twoAddresses = vi.spyOn(dns, "lookup").mockImplementation((host, options, done) =>
      host === "localhost" && options?.all
        ? done(
            null,
            hosts.map((address) => ({ address, family: 4 })),
          )
        : lookup(host, options, done),
    );
    onTestFinished(() => twoAddresses.mockRestore());
    const authority = newAuthority();
    const [live, renewed] = [authority.issue("localhost"), authority.issue("localhost")];
    const first = serialIn(live.cert);
    let aheadMs = 0;
    const given = {
      data: join(scratch(), "data"),
      adminAddr: "localhost:0",
      webAddr: "127.0.0.1:0",
      logLevel: "silent",
    };
    const settings = settingsSchema.parse({ ...given, tlsCert: live.cert, tlsKey: live.key });
    const server = await serve(settings, { clock: () => Date.now() + aheadMs });
    onTestFinished(server.close);
    const served = () => Promise.all(hosts.map((host) => serialAt(server.client.url, host)));

    install(renewed, live);
    aheadMs = 2 * 86_400_000;
    server.reloadTls();
    expect(await served()).toEqual([first, first]);
    aheadMs = 0;
    server.reloadTls();
    expect(await served()).toEqual([serialIn(renewed.cert), serialIn(renewed.cert)]);
  });
});

test("without TLS, SIGHUP is logged and the server goes on", async () => {
  const server = await startProcess();
  server.process.child.kill("SIGHUP");
  await server.process.prints(/no TLS certificate to reload/);
  expect(await readiness(server)).toBe(200);
  expect((await server.stop()).code).toBe(0);
});

test("a server whose terminal is closed stops cleanly", async () => {
  const data = join(scratch(), "data");
  const terminal = spawn(txcoBin, ["serve", "--data", data, ...freePorts], { env: cleanEnv() });
  onTestFinished(() => terminal.kill("SIGKILL"));
  let screen = "";
  terminal.onData((text) => {
    screen += text;
  });
  await eventually(() => expect(screen).toContain("txco is ready"));
  const ended = new Promise((resolve) => terminal.onExit(resolve));
  terminal.destroy();
  expect(await ended).toMatchObject({ exitCode: 0, signal: 0 });
  expect((await storedEvents(`sqlite:${join(data, "ledger.db")}`, "_system")).at(-1).type).toBe("NodeStopped");
});
