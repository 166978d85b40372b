principals:
  service:web-staging:
    sandboxes: [app]
    actors:
      - group: developers
pull: any
