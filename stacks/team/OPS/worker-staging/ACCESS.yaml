principals:
  service:worker-staging:
    sandboxes: [app]
    actors:
      - group: developers
pull: any
