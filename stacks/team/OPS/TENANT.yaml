issuers:
  github:
    url: https://token.actions.githubusercontent.com
    audience: https://txco.example.com
    sign_ins_per_token: 1
  sso:
    url: https://id.example.com
    client_id: txco
    people: true

groups:
  developers: { issuer: sso, idp_group: engineering }

# 88 is the id of the repository that holds these files.
roles:
  auditor:
    - workload:
        issuer: github
        claims: { repository_id: 88, event_name: [pull_request, schedule] }
  operator:
    - workload:
        issuer: github
        claims: { repository_id: 88, ref: refs/heads/main, event_name: push }
