principals:
  service:worker-production:
    sandboxes: [app]
    actors:
      - group: developers
pull: any
