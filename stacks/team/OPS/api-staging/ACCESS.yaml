principals:
  service:api-staging:
    sandboxes: [app]
    actors:
      - group: developers
pull: any
