import { atEnd } from "../support/clean-up.js";
import { startEsdbDouble } from "../support/esdb/double.js";
import { lacksPostgres, startPostgres, startPostgresProxy } from "../support/postgres.js";

/** The shared stores, each with the same faults. `upsets` are failures that pass by themselves. */
export const clusters = [
  {
    name: "PostgreSQL",
    skip: lacksPostgres(),
    async start() {
      const server = await startPostgres();
      const network = await startPostgresProxy(await server.newDatabase());
      atEnd(async () => {
        await network.stop();
        await server.destroy();
      });
      return {
        url: network.url,
        password: server.password,
        cutAfterCommit: network.cutAfterCommit,
        upsets: [() => server.restart("crash"), () => server.restart("fast")],
        outages: {
          stopped: { begin: () => server.stop(), end: () => server.start() },
          silent: { begin: network.blackHole, end: network.heal },
        },
      };
    },
  },
  {
    name: "the EventStoreDB double",
    skip: false,
    async start() {
      const double = await startEsdbDouble({ nodes: 3 });
      atEnd(double.stop);
      const password = "store-password-0123456789";
      return {
        url: double.url.replace("//", `//txco:${password}@`),
        password,
        cutAfterCommit: () => double.cutAfterCommit(),
        upsets: [double.restart, ...["follower", "deposed", "dead"].map((old) => () => double.changeLeader(old))],
        outages: {
          stopped: { begin: double.down, end: double.heal },
          silent: { begin: double.blackHole, end: double.heal },
        },
      };
    },
  },
];
