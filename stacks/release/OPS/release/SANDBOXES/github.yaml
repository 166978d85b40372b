description: pushes to GitHub
env:
  GH_TOKEN: secret:GITHUB_PAT
