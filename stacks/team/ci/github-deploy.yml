# For the api's repository, as .github/workflows/deploy.yml. It stores no secret.
name: deploy
on:
  push:
    branches: [main]

permissions:
  contents: read
  id-token: write

env:
  TXCO_URL: https://txco.example.com
  # Where you keep the file that `npm pack` made.
  TXCO_PACKAGE: ${{ vars.TXCO_PACKAGE }}

jobs:
  deploy:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - uses: actions/setup-node@v4
        with: { node-version: 20 }
      - name: Install txco
        run: npm install --global "$TXCO_PACKAGE"
      - name: Deploy
        run: txco run --sandbox deploy -- ./deploy.sh
