# In TENANT.yaml, under issuers:
#   gitlab: { url: "https://gitlab.com", audience: "https://txco.example.com" }
# In ACCESS.yaml, under actors:
#   - workload: { issuer: gitlab, claims: { project_id: 4711, ref: main, ref_type: branch, ref_protected: true } }
#     node_class: reviewed
deploy:
  image: node:20
  id_tokens:
    TXCO_ID_TOKEN:
      aud: https://txco.example.com
  variables:
    TXCO_URL: https://txco.example.com
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - npm install --global "$TXCO_PACKAGE"
    - txco run --sandbox deploy -- ./deploy.sh
