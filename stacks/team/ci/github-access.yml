# For the repository that holds OPS, as .github/workflows/access.yml.
name: access
on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 6 * * *"

permissions:
  contents: read
  id-token: write

env:
  TXCO_URL: https://txco.example.com
  # Where you keep the file that `npm pack` made.
  TXCO_PACKAGE: ${{ vars.TXCO_PACKAGE }}

jobs:
  plan:
    # A fork's job gets no ID token.
    if: github.event_name == 'pull_request' && !github.event.pull_request.head.repo.fork
    runs-on: ubuntu-latest
    permissions:
      contents: read
      id-token: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - uses: actions/setup-node@v4
        with: { node-version: 20 }
      - name: Install txco
        run: npm install --global "$TXCO_PACKAGE"
      - name: Plan
        run: txco plan --prune --format markdown > "$RUNNER_TEMP/plan.md"
      - name: Comment
        run: gh pr comment "$PULL_REQUEST" --body-file "$RUNNER_TEMP/plan.md"
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}

  apply:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    concurrency: access
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - uses: actions/setup-node@v4
        with: { node-version: 20 }
      - name: Install txco
        run: npm install --global "$TXCO_PACKAGE"
      - name: Apply
        run: txco apply --prune

  drift:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - uses: actions/setup-node@v4
        with: { node-version: 20 }
      - name: Install txco
        run: npm install --global "$TXCO_PACKAGE"
      - name: Check
        run: txco plan --prune --check
