# A real server for the store suites, with no TLS and no passwords, on loopback only:
#   docker compose -f test/support/esdb/compose.yaml up -d
#   TEST_ESDB_URL='esdb://127.0.0.1:2113?tls=false' npx vitest run test/stores
services:
  eventstoredb:
    image: eventstore/eventstore:24.10
    environment:
      EVENTSTORE_CLUSTER_SIZE: "1"
      EVENTSTORE_INSECURE: "true"
    ports:
      - "127.0.0.1:2113:2113"
