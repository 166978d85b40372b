principals:
  service:web-production:
    sandboxes: [app]
    actors:
      - group: developers
pull: any
