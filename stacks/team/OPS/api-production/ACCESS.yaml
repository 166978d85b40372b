principals:
  service:api-production:
    sandboxes: [app]
    actors:
      - group: developers
  service:api-deploy:
    sandboxes: [deploy]
    actors:
      # 4711 is the id of the api's repository, whose main branch is protected.
      - workload:
          issuer: github
          claims: { repository_id: 4711, ref: refs/heads/main, event_name: push }
        node_class: reviewed
        ttl: 15m
pull:
  DATABASE_URL: any
  PAYMENTS_KEY: any
  DEPLOY_TOKEN: reviewed
