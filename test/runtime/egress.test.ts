import { expect, test } from "vitest";
import { Egress } from "../../src/runtime/egress.js";
import { settingsSchema } from "../../src/runtime/settings.js";

// These addresses are only judged. Nothing here connects to one.
const words = (text) => text.trim().split(/\s+/);
const permitted = (allowed, addresses) => words(addresses).filter((address) => new Egress(allowed).permits(address));

test("no way of writing a loopback, link-local or private address is permitted", () => {
  const internal = `
    0.0.0.0 0.1.2.3 127.0.0.1 127.255.255.254 10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 169.254.0.1 100.64.0.1
    100.127.255.255 192.0.0.8 198.18.0.1 224.0.0.1 255.255.255.255
    :: ::1 0:0:0:0:0:0:0:1 fe80::1 FE80::1 fe80::1%eth0 fec0::1 fc00::1 fd12:3456::1 ff02::1
    ::ffff:127.0.0.1 ::ffff:7f00:1 ::ffff:0.0.0.0 ::ffff:10.1.2.3 ::127.0.0.1 ::ffff:0:10.1.2.3
    64:ff9b::10.1.2.3 64:ff9b::7f00:1 64:ff9b:1::1 2002:7f00:1::1 2001:0:1::1`;
  expect(permitted([], internal)).toEqual([]);
});

test("what is not an address is not permitted, whatever is allowed", () => {
  expect(permitted(["0.0.0.0/0", "::/0"], "localhost 2130706433 0x7f.1 127.1 010.0.0.1 [::1]")).toEqual([]);
});

test("public addresses are permitted, up to the edges of the private ranges", () => {
  const outside = `9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 192.169.0.0 203.0.113.9
    2001:db8::1 ::ffff:203.0.113.9 64:ff9b::203.0.113.9`;
  expect(permitted([], outside)).toEqual(words(outside));
});

test("an allowed range permits its own addresses and no others", () => {
  const asked = "10.1.2.3 ::ffff:10.1.2.3 10.2.0.1 127.0.0.1 127.0.0.2 ::1 fd00::5 fd01::5";
  expect(permitted(["10.1.0.0/16", "127.0.0.1", "fd00::/16"], asked)).toEqual(
    words("10.1.2.3 ::ffff:10.1.2.3 127.0.0.1 fd00::5"),
  );
});

test("--allow-egress takes lists, and refuses what is no range", () => {
  const parse = (allowEgress) => settingsSchema.safeParse({ allowEgress }).data?.allowEgress;
  expect(parse(["10.0.0.0/8, fd00::/8", "127.0.0.1"])).toEqual(["10.0.0.0/8", "fd00::/8", "127.0.0.1"]);
  for (const wrong of ["10.0.0.0/33", "10.0.0/8", "example.com", "10.0.0.0/"])
    expect(parse(wrong), wrong).toBe(undefined);
});
